import { createInterface } from 'node:readline';
import * as z from 'zod';
import type { Environment } from '../../base/environment';
import { DroverError, hasCode, messageOf } from '../../base/errors';
import { Scope } from '../../base/scope';
import { parseJson } from '../../base/text';
import { MINUTE_MS } from '../../base/time';
import type { Command, Output } from '../../engine/ports/executor';
import { runProgram, startProgram } from '../../processes/run-program';
import { unavailable, type Address, type Site } from '../remote/site';
import { CONTAINER, FOLDER, manifestOf, OWNER_LABEL } from './manifest';
import { isUnreachable, podSchema, refusalIn, standingOf, type Standing } from './status';

/** kubectl's own limit does not cover all that it does, and left alone it waits a minute for a frozen server. */
const REQUEST_LIMIT_MS = 20_000;
/** Pulling a large image takes minutes. After this the task goes back to the queue, and its pod carries on. */
const START_LIMIT_MS = 5 * MINUTE_MS;
const SWEEP_EVERY_MS = 10 * MINUTE_MS;

const configSchema = z.object({
  contexts: z.tuple([z.object({ name: z.string(), context: z.object({ namespace: z.string().default('default') }) })]),
});

type Cluster = Omit<NonNullable<Address['pod']>, 'name'>;

const kubectl = ({ context, namespace }: Cluster = {}, env: Environment, ...args: string[]): Command => ({
  command: 'kubectl',
  args: [...(context ? [`--context=${context}`] : []), ...(namespace ? [`--namespace=${namespace}`] : []), ...args],
  env,
});

/** A kubectl that gives no answer has failed like any other. */
const run = (command: Command, signal?: AbortSignal, stdin?: string): Promise<Output> =>
  runProgram({ ...command, stdin, timeoutMs: REQUEST_LIMIT_MS }, signal).catch((error: unknown) => {
    signal?.throwIfAborted();
    const stderr = hasCode(error, 'ENOENT') ? 'kubectl is not installed, or not on PATH' : messageOf(error);
    return { code: 1, stdout: '', stderr };
  });

function refuse({ stderr, code }: Output): never {
  const { why, passing } = refusalIn(stderr || 'kubectl gave no answer');
  throw unavailable(why, passing || code === null);
}

interface Parts {
  readonly owner: string;
  /** The names of the pods that tasks have, or are about to. */
  readonly inUse: () => Promise<string[]>;
  readonly signal: AbortSignal;
}

/** A pod for each place, made and reached with the user's own kubectl. */
export function kubernetesSite({ owner, inUse, signal: closing }: Parts): Site {
  /** By cluster and namespace. */
  const sweptAtMs = new Map<string, number>();

  /** Deletes this home's pods that no task has: those given up, ended, or made by a request that was thought to have failed. */
  async function sweep(cluster: Cluster, env: Environment): Promise<void> {
    const key = JSON.stringify([cluster.context, cluster.namespace]);
    if (Date.now() - (sweptAtMs.get(key) ?? 0) < SWEEP_EVERY_MS) return;
    sweptAtMs.set(key, Date.now());
    const { stdout } = await run(
      kubectl(cluster, env, 'get', 'pods', `-l=${OWNER_LABEL}=${owner}`, '-o=name'),
      closing,
    );
    // Read second, since a pod is on record before it is made.
    const used = await inUse();
    const orphans = stdout.split('\n').filter((line) => line.startsWith('pod/') && !used.includes(line.slice(4)));
    if (orphans.length > 0) await run(kubectl(cluster, env, 'delete', '--wait=false', ...orphans), closing);
  }

  async function standing({ pod }: Address, env: Environment, signal: AbortSignal): Promise<Standing | undefined> {
    const args = ['get', 'pod', pod?.name ?? '', '--ignore-not-found', '-o=json'];
    const { code, stdout } = await run(kubectl(pod, env, ...args), signal);
    return code === 0 ? standingOf(stdout.trim() ? podSchema.parse(parseJson(stdout)) : undefined) : undefined;
  }

  async function remove({ pod }: Address, env: Environment, signal: AbortSignal): Promise<void> {
    const args = ['delete', 'pod', pod?.name ?? '', '--wait=false', '--ignore-not-found'];
    const { code, stderr } = await run(kubectl(pod, env, ...args), signal);
    // One that may not be deleted was most likely never made, and ends by itself if it was.
    if (code === null || (code !== 0 && isUnreachable(stderr)))
      throw new DroverError('out_of_reach', refusalIn(stderr).why);
  }

  return {
    // The user may switch context in the night, and the pod must not then seem to have gone.
    async address(settings, instance, env) {
      const { context, namespace } = settings.kubernetes ?? {};
      const viewed = await run(kubectl({ context }, env, 'config', 'view', '--minify', '-o=json'));
      const [current] = configSchema.safeParse(parseJson(viewed.stdout)).data?.contexts ?? [];
      // In a cluster, kubectl needs no configuration.
      if (!current && (context ?? !env.KUBERNETES_SERVICE_HOST)) refuse(viewed);
      const pod = {
        name: `drover-${instance}`,
        context: current?.name,
        namespace: namespace ?? current?.context.namespace,
      };
      return { settings, pod };
    },
    keyOf: ({ pod }) => pod?.name ?? '',
    route: ({ pod }, env) => ({
      command: kubectl(pod, env, 'exec', '-i', pod?.name ?? '', `--container=${CONTAINER}`, '--', 'sh'),
      folder: FOLDER,
    }),

    async provide(address, task, env, signal) {
      const { settings, pod = { name: '' } } = address;
      const manifest = JSON.stringify(manifestOf(settings, pod.name, { owner, task }));
      // The server would drop a mistyped field in silence. Drover's own fields need no check.
      const validate = `--validate=${settings.kubernetes?.pod ? 'strict' : 'false'}`;
      const made = await run(kubectl(pod, env, 'create', validate, '-f', '-'), signal, manifest);
      // A quota counts the pod that an earlier try made.
      const isThere = async () => ((await standing(address, env, signal))?.is ?? 'gone') !== 'gone';
      if (
        made.code !== 0 &&
        !made.stderr.includes('AlreadyExists') &&
        !(made.stderr.includes('quota') && (await isThere()))
      )
        refuse(made);
      sweep(pod, env).catch(() => undefined);
      const found = await watch(
        kubectl(pod, env, 'get', 'pod', pod.name, '--watch', String.raw`-o=jsonpath={@}{"\n"}`),
        signal,
      );
      if (found.is === 'gone') throw new DroverError('place_gone', found.how);
      if (found.is === 'refused') throw unavailable(found.why, found.passing);
    },
    mayPass: (reason) => !/Forbidden|forbidden|Unauthorized|executable file not found/.test(reason),

    async howGone(address, env, signal) {
      const found = await standing(address, env, signal);
      if (found?.is !== 'gone') return undefined;
      await remove(address, env, signal).catch(() => undefined);
      return found.how;
    },
    remove,
  };
}

/** Follows a pod until it is no longer starting. */
async function watch(command: Command, signal: AbortSignal): Promise<Standing> {
  const child = startProgram(command);
  const scope = new Scope(signal, AbortSignal.timeout(START_LIMIT_MS));
  let stderr = '';
  child.stderr.setEncoding('utf8').on('data', (text: string) => (stderr += text));
  const closed = new Promise((resolve) => child.once('close', resolve).once('error', resolve));
  scope.signal.addEventListener('abort', () => child.kill('SIGKILL'));
  try {
    for await (const line of createInterface({ input: child.stdout })) {
      const pod = podSchema.safeParse(parseJson(line)).data;
      if (pod && standingOf(pod).is !== 'starting') return standingOf(pod);
    }
    await closed;
    signal.throwIfAborted();
    if (stderr.includes('NotFound')) return standingOf(undefined);
    return { is: 'refused', ...(stderr ? refusalIn(stderr) : { why: 'its pod has not started yet', passing: true }) };
  } finally {
    scope.end();
  }
}
