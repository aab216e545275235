/** All that a panel may ask the editor to do with a task. A page can name no command but these. */
export const pageActions = {
  answer: { command: 'drover.answerQuestion', label: 'Answer', icon: 'comment-discussion' },
  send: { command: 'drover.sendFollowUp', label: 'Follow Up', icon: 'reply' },
  review: { command: 'drover.showChanges', label: 'Show Changes', icon: 'diff-multiple' },
  land: { command: 'drover.land', label: 'Land', icon: 'git-merge' },
  done: { command: 'drover.markDone', label: 'Mark Done', icon: 'check' },
  retry: { command: 'drover.retry', label: 'Retry', icon: 'debug-restart' },
  release: { command: 'drover.releaseHolds', label: 'Try Now', icon: 'debug-continue' },
  watch: { command: 'drover.showLog', label: 'Show Log', icon: 'output' },
  interrupt: { command: 'drover.interrupt', label: 'Interrupt', icon: 'debug-pause' },
  finish: { command: 'drover.finish', label: 'Finish', icon: 'check' },
  cancel: { command: 'drover.cancel', label: 'Cancel', icon: 'debug-stop' },
  terminal: { command: 'drover.openInTerminal', label: 'Open in Terminal', icon: 'terminal' },
} as const;

export type PageAction = keyof typeof pageActions;
