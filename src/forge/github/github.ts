import { DroverError, messageOf } from '../../base/errors';
import { maskSecrets } from '../../base/secrets';
import { lastLine, plainText, tail } from '../../base/text';
import { MINUTE_MS } from '../../base/time';
import type { Forge, ForgeRepository } from '../../engine/ports/forge';
import { findExecutable } from '../../processes/find-program';
import { runProgram } from '../../processes/run-program';

/** Long enough for a slow network, and short enough that a dead one does not keep the caller waiting for good. */
const GH_LIMIT_MS = 5 * MINUTE_MS;

/** GitHub, through the user's own `gh` and its login. */
export const github: Forge = {
  open(cwd, environment, secrets) {
    const command = findExecutable('gh', environment);
    if (!command)
      return Promise.reject(
        new DroverError('gh_missing', 'A pull request needs the GitHub CLI. Install gh and run "gh auth login".'),
      );
    const gh = { command, cwd, env: { ...environment, GH_PROMPT_DISABLED: '1' }, timeoutMs: GH_LIMIT_MS };

    return Promise.resolve<ForgeRepository>({
      async openPullRequest({ head, base, title, body, draft }, signal) {
        const args = ['pr', 'create', `--head=${head}`, `--base=${base}`, `--title=${title}`, '--body-file=-'];
        const { code, stdout, stderr } = await runProgram(
          { ...gh, args: draft ? [...args, '--draft'] : args, stdin: body },
          signal,
        ).catch((error: unknown) => ({ code: null, stdout: '', stderr: messageOf(error) }));
        if (code === 0) return lastLine(stdout);
        const existing = /already exists:\s*(https?:\S+)/.exec(stderr)?.[1];
        if (existing) return existing;
        const words = tail(maskSecrets(plainText(stderr), secrets).trim(), 2000) || 'it gave no reason.';
        throw new DroverError('gh_failed', `gh could not open the pull request: ${words}`);
      },
    });
  },
};
