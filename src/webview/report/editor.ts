import { connect } from '../common/editor';
import type { FromReportPage, ReportScope, ToReportPage } from '../messages/pages';

export const editor = connect<ToReportPage, FromReportPage, ReportScope>({ hours: 24, everywhere: false });
