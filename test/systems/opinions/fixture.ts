import { dismissUsers, user } from '../../cli/drover';
import { cliEnvironment } from '../../support/clis';
import { startModel } from '../../support/model';
import { repository } from '../../support/scratch';

/** For several real CLIs in a row, on a loaded machine. */
export const PATIENCE_MS = 600_000;

/** Call inside `describe`. Returns what gives a user the built command, a repository and the pinned CLIs on a scripted model. */
export function useUser() {
  let model;
  afterEach(async () => {
    await dismissUsers();
    await model?.close();
  });
  return async (script, files = undefined) => {
    model = await startModel(script);
    const repo = repository(files);
    const me = user({ repo, env: cliEnvironment(model, { trust: [repo] }) });
    await me.ok('config', 'set', 'keepAwake', 'false');
    return Object.assign(me, { model });
  };
}
