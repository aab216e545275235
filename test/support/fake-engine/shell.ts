import { join } from 'node:path';

/** What a command does. It writes its files at once, and prints its output as it ends. */
interface Effects {
  /** By path from its folder. */
  writes?: Record<string, string>;
  /** A second, unless given. */
  takesMs?: number;
  /** It also waits for this, such as a `held().reply`. */
  until?: Promise<unknown>;
  output?: string;
  code?: number;
}

/** By the whole command line. `read` gives `undefined` for a file that is not there. */
type Commands = Record<string, Effects | ((context: { env; read(path): string | undefined }) => Effects)>;

/** Commands that need no script. Their arguments are taken as they are: there is no shell syntax. */
const BUILT_IN: Record<string, (rest: string) => Effects> = {
  true: () => ({}),
  false: () => ({ code: 1 }),
  echo: (text) => ({ output: text }),
  touch: (path) => ({ writes: { [path]: '' } }),
  sleep: (seconds) => ({ takesMs: Number(seconds) * 1000 }),
};

/** Runs a command line within a fake process. */
export async function runCommand(commands: Commands, line, process) {
  const { cwd, env } = process.request;
  const [name, ...words] = line.split(' ');
  const script = commands[line] ?? BUILT_IN[name]?.(words.join(' ')) ?? { output: `sh: ${name}: not found`, code: 127 };
  const read = (path) => process.files.text(join(cwd, path));
  const effects = typeof script === 'function' ? script({ env, read }) : script;
  const { writes, takesMs = 1000, until, output = '', code = 0 } = effects;
  if (writes) process.files.put(cwd, writes);
  await Promise.all([process.after(takesMs), until]);
  return { output, code };
}

/** A command that asks a question, and once it has the answer does `then`. */
export const asking =
  (request, then: Effects = {}) =>
  ({ env }): Effects =>
    env.DROVER_ANSWER ? then : { output: JSON.stringify({ status: 'need_input', ...request }) };
