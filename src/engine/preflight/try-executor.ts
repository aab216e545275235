import type { Environment } from '../../base/environment';
import { messageOf } from '../../base/errors';
import { Scope, unlessAborted } from '../../base/scope';
import { formatDuration, lastLine, oneLine } from '../../base/text';
import { MINUTE_MS } from '../../base/time';
import type { ExecutorDiagnosis } from '../../core/report/diagnosis';
import type { Exit } from '../../core/session/exit';
import type { Placement } from '../../core/task/placement';
import type { Agents } from '../ports/agents';
import type { Place, Remotes } from '../ports/executor';
import { Alarm } from '../state/alarm';
import { randomId } from '../state/ids';
import type { State } from '../state/state';

/** Enough to pull a large image. */
const TRIAL_LIMIT_MS = 3 * MINUTE_MS;

export interface ExecutorTrialParts extends Pick<State, 'clock' | 'settings'> {
  readonly remotes: Pick<Remotes, 'trial'>;
  readonly agents: Agents;
}

/** Makes a place on an executor, runs git there in a terminal, looks for the agents, and removes it. */
export async function tryExecutor(
  { clock, settings, remotes, agents }: ExecutorTrialParts,
  placement: Placement,
  environment: Environment,
  parent: AbortSignal,
): Promise<ExecutorDiagnosis> {
  const { kubernetes, networkRestricted } = placement.settings;
  const known = { name: placement.executor, ...(kubernetes && !networkRestricted && { openNetwork: true }) };
  const scope = new Scope(parent);
  const late = new Error(`It was not ready within ${formatDuration(TRIAL_LIMIT_MS)}.`);
  new Alarm(clock, () => scope.end(late), scope.signal).setAfter(TRIAL_LIMIT_MS);

  async function examine(place: Place) {
    const env = place.environment(environment);
    const versionOf = (name: string) =>
      agents
        .get(name, settings(), place)
        .version(env)
        .then(
          (version) => [`${name} ${oneLine(version, 30)}`],
          () => [],
        );
    const git = await gitVersion(place, env, scope.signal);
    return { git, agents: (await Promise.all(agents.names(settings()).map(versionOf))).flat() };
  }

  try {
    const { signal } = scope;
    return {
      ...known,
      ...(await remotes.trial(placement, environment, signal, (place) => unlessAborted(examine(place), signal))),
    };
  } catch (error) {
    parent.throwIfAborted();
    return { ...known, problem: messageOf(error) };
  } finally {
    scope.end();
  }
}

async function gitVersion({ sessions, user }: Place, env: Environment, signal: AbortSignal): Promise<string> {
  const id = `trial-${randomId()}`;
  await sessions.start({ id, command: 'git', args: ['version'], cwd: user.home(), env });
  const exit = await new Promise<Exit>((resolve, reject) => {
    const entry: Parameters<typeof sessions.attach>[2]['entry'] = (each) => each.type === 'exit' && resolve(each.exit);
    sessions.attach(id, 0, { entry, screen: () => undefined }, signal).catch(reject);
  });
  const { text } = await sessions.output(id, 1000).finally(() => sessions.forget(id));
  const version = /\d+(\.\d+)+/.exec(text)?.[0];
  if (exit.code !== 0 || version === undefined) throw new Error(`git did not run there: ${lastLine(text)}`);
  return version;
}
