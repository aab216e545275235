import { connect } from '../common/editor';
import type { FromReportPage, ReportScope, ToReportPage } from '../messages/report';

export const editor = connect<ToReportPage, FromReportPage, ReportScope>({ hours: 24, everywhere: false });
