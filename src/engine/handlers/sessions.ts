import type { Handlers } from '../../api/method';
import type { sessionMethods } from '../../api/methods/sessions';
import { DroverError } from '../../base/errors';
import { oneLine } from '../../base/text';
import { sessionView, type Session } from '../../core/session/session';
import type { Task } from '../../core/task/task';
import type { Commands } from '../sessions/commands';
import type { AgentStarter } from '../sessions/start-agent';
import type { TaskSessions } from '../sessions/task-sessions';
import { randomId, sessionId } from '../state/ids';
import type { State } from '../state/state';
import type { Workspaces } from '../workspace/workspaces';

/** Keys typed around a hand-over are the only ones that can come twice. */
const REMEMBERED_KEYS = 200;

interface Parts extends Pick<State, 'tasks'> {
  readonly sessions: TaskSessions;
  readonly commands: Commands;
  readonly starter: AgentStarter;
  readonly workspaces: Workspaces;
}

/** The calls about single sessions. */
export function sessionHandlers({
  tasks,
  sessions,
  commands,
  starter,
  workspaces,
}: Parts): Omit<Handlers<typeof sessionMethods>, 'forwardPorts'> {
  const typed = new Set<string>();

  function find(id: string): Session {
    const row = sessions.find(id);
    if (!row) throw new DroverError('session_unknown', `There is no session "${id}".`);
    return row;
  }

  return {
    async addSession({ task: name, agent, script, key = randomId() }, signal) {
      const task = tasks.get(name);
      const id = sessionId(task.id, key);
      if (sessions.find(id)) return sessionView(find(id));
      const command = script === undefined ? undefined : scriptOf(task, script);
      const folders = await workspaces.attach(task.id);
      if (task.status.state === 'running') await workspaces.checkpoint(task.id, 'Before your session');
      else await workspaces.saveEdits(task.id);
      if (agent === undefined)
        await commands.start(
          task.id,
          { key, kind: command ? 'script' : 'shell', command, name: script, cwd: folders[0] ?? '' },
          signal,
        );
      else await starter.start(task.id, { id, agent, owner: 'user', folders }, signal);
      return sessionView(find(id));
    },

    async endSession({ session }) {
      await sessions.end(find(session));
    },

    async type({ session, data, key = randomId() }) {
      if (typed.has(key)) return;
      typed.add(key);
      for (const oldest of typed) if (typed.size <= REMEMBERED_KEYS || !typed.delete(oldest)) break;
      await (await sessions.keepersOf(find(session).task)).type(session, data);
    },

    async resize({ session, cols, rows }) {
      await (await sessions.keepersOf(find(session).task)).resize(session, cols, rows);
    },

    output: ({ session, maxBytes }) => sessions.output(find(session), maxBytes),
  };
}

function scriptOf({ workspace }: Task, name: string): string {
  const scripts = workspace.repos[0]?.settings.scripts ?? {};
  const command = Object.hasOwn(scripts, name) ? scripts[name] : undefined;
  if (command !== undefined) return command;
  const known = Object.keys(scripts).join(', ') || 'none';
  throw new DroverError(
    'script_unknown',
    `There was no script "${oneLine(name)}" when this task was queued. It has: ${known}.`,
  );
}
