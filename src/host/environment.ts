import { withoutEditorVariables, type Environment } from '../base/environment';

/** What a task should get of a process's environment, whichever window or terminal that process is in. */
export function usersEnvironment(environment: NodeJS.ProcessEnv): Environment {
  const set = Object.entries(environment).filter((entry): entry is [string, string] => entry[1] !== undefined);
  return withoutEditorVariables(Object.fromEntries(set));
}
