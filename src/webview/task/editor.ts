import { connect } from '../common/editor';
import type { FromTaskPage, TaskPageState, ToTaskPage } from '../messages/pages';

export const editor = connect<ToTaskPage, FromTaskPage, TaskPageState>({
  task: decodeURIComponent(document.body.dataset.subject ?? ''),
});
