/** What a call can reject with. These are public, and docs/command-line.md says what each means. */
type ApiErrorCode =
  | 'agent_missing'
  | 'agent_unknown'
  | 'answer_not_taken'
  | 'base_diverged'
  | 'base_missing'
  | 'base_moving'
  | 'base_not_checked_out'
  | 'base_unknown'
  | 'budget_spent'
  | 'cancelled'
  | 'changed_while_landing'
  | 'check_failed'
  | 'check_not_run'
  | 'checkout_busy'
  | 'checkout_dirty'
  | 'checkpoint_unknown'
  | 'comment_sent'
  | 'comment_unknown'
  | 'commit_refused'
  | 'conflict'
  | 'conflict_markers'
  | 'connection_closed'
  | 'database_newer'
  | 'disconnected'
  | 'disk_full'
  | 'dubious_ownership'
  | 'engine_unresponsive'
  | 'environment_gone'
  | 'executor_unavailable'
  | 'fetch_failed'
  | 'folder_missing'
  | 'folder_unreadable'
  | 'follow_up_gone'
  | 'gh_failed'
  | 'gh_missing'
  | 'git_failed'
  | 'git_missing'
  | 'git_too_old'
  | 'home_unusable'
  | 'in_place'
  | 'incompatible_version'
  | 'input_not_taken'
  | 'internal'
  | 'invalid_answer'
  | 'invalid_copy'
  | 'invalid_name'
  | 'invalid_params'
  | 'invalid_path'
  | 'invalid_settings'
  | 'invalid_task'
  | 'lfs_missing'
  | 'line_unknown'
  | 'migration_failed'
  | 'no_base_branch'
  | 'no_commits'
  | 'no_handshake'
  | 'no_remote'
  | 'not_a_repository'
  | 'not_adoptable'
  | 'not_allowed'
  | 'not_reviewed'
  | 'nothing_to_land'
  | 'nothing_to_request'
  | 'one_shot_failed'
  | 'out_of_reach'
  | 'place_gone'
  | 'program_timeout'
  | 'push_failed'
  | 'grant_unknown'
  | 'question_ambiguous'
  | 'question_closed'
  | 'question_unknown'
  | 'repo_repeated'
  | 'repo_unknown'
  | 'repository_moved'
  | 'restore_conflict'
  | 'runs_elsewhere'
  | 'sandbox_unavailable'
  | 'script_unknown'
  | 'session_exited'
  | 'session_not_started'
  | 'session_refused'
  | 'session_unknown'
  | 'setup_failed'
  | 'start_conflict'
  | 'store_closed'
  | 'store_displaced'
  | 'task_ambiguous'
  | 'task_removed'
  | 'task_unknown'
  | 'too_large'
  | 'too_many_comments'
  | 'too_many_streams'
  | 'unknown_method'
  | 'unlanded_predecessors'
  | 'unsaved_edits'
  | 'unsaved_repository'
  | 'untrusted_workspace'
  | 'withdrawn'
  | 'workspace_preparing'
  | 'workspace_reuse_unsafe'
  | 'workspace_reuse_unsupported'
  | 'worktree_replaced'
  | 'wrong_state';

/** Raised and shown by the command or the editor, so no caller of the Api meets one. */
type ClientErrorCode =
  | 'bad_recording'
  | 'command_exists'
  | 'empty_text'
  | 'file_missing'
  | 'no_checkpoints'
  | 'no_folder'
  | 'no_question'
  | 'no_scripts'
  | 'no_selection'
  | 'no_session'
  | 'no_task_file'
  | 'no_worktree'
  | 'not_a_draft'
  | 'not_serving'
  | 'several_refused'
  | 'unreadable_file';

export type ErrorCode = ApiErrorCode | ClientErrorCode;

/** A refusal or fault that a user can act on. The message says what happened, to what, and what to do. */
export class DroverError extends Error {
  override readonly name = 'DroverError';

  constructor(
    readonly code: ErrorCode,
    message: string,
    /** Plain JSON that lets a client offer the way out. It crosses the socket with the error. */
    readonly data: Readonly<Record<string, unknown>> = {},
  ) {
    super(message);
  }
}

/** Whether an error has one of these codes: Drover's own, or the system's. */
export const hasCode = (error: unknown, ...codes: readonly (ErrorCode | `E${string}`)[]): boolean =>
  error instanceof Error && 'code' in error && codes.some((code) => error.code === code);

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** What `pending` gives, or nothing if its file does not exist. */
export async function unlessMissing<Value>(pending: Promise<Value>): Promise<Value | undefined> {
  try {
    return await pending;
  } catch (error) {
    if (hasCode(error, 'ENOENT')) return undefined;
    throw error;
  }
}

/** Whether an Api call's signal says that its caller gave up. One who only lost the connection may call again. */
export const wasCancelled = (signal: AbortSignal): boolean => signal.aborted && !hasCode(signal.reason, 'disconnected');

/** For a change that holds on a full disk too, and is saved when there is room. */
export async function evenIfDiskFull(change: Promise<unknown>): Promise<void> {
  try {
    await change;
  } catch (error) {
    if (!hasCode(error, 'disk_full')) throw error;
  }
}
