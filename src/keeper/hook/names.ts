/** How a session's processes reach their keeper's hook inbox. Agents' settings name these, so they never change. */
export const HOOK_URL_VARIABLE = 'DROVER_HOOK_URL';
export const HOOK_SECRET_VARIABLE = 'DROVER_HOOK_SECRET';
export const HOOK_SECRET_HEADER = 'x-drover-secret';

/** With these in the environment, the hook command can stay the same across updates of Drover and the editor. */
export const HOOK_RUNTIME_VARIABLE = 'DROVER_HOOK_RUNTIME';
export const HOOK_SCRIPT_VARIABLE = 'DROVER_HOOK_SCRIPT';
