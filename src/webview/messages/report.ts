import type { Report } from '../../core/report/report';
import type { PageAction } from './actions';

export interface ReportScope {
  readonly hours: number;
  /** Every repository, not only those of this window. */
  readonly everywhere: boolean;
}

export type ToReportPage =
  | { readonly type: 'report'; readonly report: Report }
  | { readonly type: 'copied' }
  | { readonly type: 'problem'; readonly text: string };

export type FromReportPage =
  | { readonly type: 'load'; readonly scope: ReportScope }
  | { readonly type: 'copy' }
  | { readonly type: 'act'; readonly action: PageAction; readonly task: string };
