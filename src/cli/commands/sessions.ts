import { once } from 'node:events';
import { type Command, Option } from 'commander';
import type { Api } from '../../api/api';
import { DroverError } from '../../base/errors';
import { oneLine, plainText } from '../../base/text';
import type { SessionView } from '../../core/session/session';
import { taskArgument } from '../arguments';
import { attachTerminal } from '../attach';
import { withApi } from '../engine';
import { EXIT, interrupted } from '../exit';
import { flushed, isBacklogged, print, sayingIfSlow, tell } from '../output';

interface SessionOption {
  readonly session?: string;
}

const sessionOption = () => new Option('--session <id>', 'one session, as `drover show` lists them');

/** The session named, or else those of the task's latest attempt that has any. Oldest first. */
async function sessionsOf(api: Api, id: string, { session }: SessionOption): Promise<SessionView[]> {
  const { sessions, title } = await api.get({ task: id });
  const found = sessions.filter((each) =>
    session === undefined ? each.attempt === sessions.at(-1)?.attempt : each.id === session,
  );
  if (found.length > 0) return found;
  const missing = session === undefined ? 'has not started a session yet' : `has no session "${session}"`;
  throw new DroverError('no_session', `"${oneLine(title)}" ${missing}.`);
}

const logs = (id: string, options: SessionOption & { files?: boolean }) =>
  withApi(async (api) => {
    const sessions = await sessionsOf(api, id, options);
    for (const session of sessions) {
      if (isBacklogged()) await flushed();
      const { text, truncated, files } = await api.output({ session: session.id });
      if (options.files) {
        for (const file of files) print(file);
        continue;
      }
      if (sessions.length > 1) print([`==> ${session.kind}: ${oneLine(session.label)} <==`, 'bold']);
      if (truncated) tell(`This is the end of a longer log. All of it is in ${files.join(', ')}.`);
      if (session.exit?.placeGone) tell(`This session's output was lost: ${session.exit.placeGone}.`);
      else print(plainText(text).trimEnd());
    }
  });

const attach = (id: string, options: SessionOption) =>
  withApi(async (api) => {
    const live = (await sessionsOf(api, id, options)).filter(({ endedAtMs }) => endedAtMs === undefined);
    const session = live.findLast(({ owner }) => owner === 'task') ?? live.at(-1);
    if (!session)
      throw new DroverError('no_session', `Nothing is running there now. \`drover logs ${id}\` shows what did.`);
    await attachTerminal(api, session.id);
  });

const shell = (task: string, script: string | undefined) =>
  withApi(async (api) => {
    const { id } = await sayingIfSlow('Starting', api.addSession({ task, script }));
    const { executor, workspace } = await api.get({ task });
    const [forwarded] = executor ? await api.forwardPorts({ task }) : [];
    const port = forwarded?.local ?? workspace.port;
    if (port !== undefined) tell(`Its DROVER_PORT answers at localhost:${port}.`);
    tell(`Ctrl+] detaches, and \`drover attach ${task} --session ${id}\` comes back.`);
    const hasEnded = await attachTerminal(api, id, { isNew: true });
    // The engine may store the exit a moment after the screen has ended.
    if (hasEnded) await api.endSession({ session: id });
    const { exit } = (await api.get({ task })).sessions.find((each) => each.id === id) ?? {};
    if (exit) process.exitCode = exit.code ?? EXIT.failed;
  });

/** The engine does the forwarding, and this process may be its host. */
const forward = (task: string) =>
  withApi(async (api) => {
    for (const { port, local } of await api.forwardPorts({ task })) print(`localhost:${local} leads to port ${port}`);
    tell('Press Ctrl+C when you are done.');
    await once(interrupted, 'abort');
  });

export function addSessionCommands(program: Command): void {
  program
    .command('shell')
    .description("open a shell in a task's workspace, or run one of the repository's scripts there")
    .addArgument(taskArgument())
    .argument('[script]', 'a name that was under "scripts" in .drover/config.yaml when the task was queued')
    .action(shell);

  program
    .command('forward')
    .description('reach the ports of a task on an executor from this machine')
    .addArgument(taskArgument())
    .action(forward);

  program
    .command('logs')
    .description("print the output of a task's latest attempt, as plain text")
    .addArgument(taskArgument())
    .addOption(sessionOption())
    .option('--files', 'print the paths of the asciicast logs instead')
    .action(logs);

  program
    .command('attach')
    .description("watch and type in a task's live session; Ctrl+] detaches")
    .addArgument(taskArgument())
    .addOption(sessionOption())
    .action(attach);
}
