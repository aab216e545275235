import type { Handlers } from '../../api/method';
import type { sessionMethods } from '../../api/methods/sessions';
import { DroverError } from '../../base/errors';
import { oneLine } from '../../base/text';
import { sessionView, type Session } from '../../core/session/session';
import type { Task } from '../../core/task/task';
import type { Sessions } from '../ports/sessions';
import type { Commands } from '../sessions/commands';
import type { LaunchAgent } from '../sessions/start-agent';
import { randomId, sessionId } from '../state/ids';
import type { Ledger } from '../state/ledger';
import type { Workspaces } from '../workspace/contract';

/** Keys typed around a hand-over are the only ones that can come twice. */
const REMEMBERED_KEYS = 200;

interface Parts {
  readonly ledger: Ledger;
  readonly sessions: Sessions;
  readonly workspaces: Workspaces;
  readonly commands: Commands;
  readonly launchAgent: LaunchAgent;
}

/** The calls about single sessions. */
export function sessionHandlers({
  ledger,
  sessions,
  workspaces,
  commands,
  launchAgent,
}: Parts): Handlers<typeof sessionMethods> {
  const typed = new Set<string>();

  function find(id: string): Session {
    const row = ledger.store.session(id);
    if (!row) throw new DroverError('session_unknown', `There is no session "${id}".`);
    return row;
  }

  return {
    async addSession({ task: name, agent, script, key = randomId() }, signal) {
      const task = ledger.task(name);
      const id = sessionId(task.id, key);
      if (ledger.store.session(id)) return sessionView(find(id));
      const command = script === undefined ? undefined : scriptOf(task, script);
      const folders = await workspaces.attach(task.id);
      if (agent === undefined)
        await commands.start(task.id, { key, kind: command ? 'script' : 'shell', command, cwd: folders[0] ?? '' });
      else await launchAgent(task.id, { id, agent, owner: 'user', folders, intent: () => ({}) }, signal);
      return sessionView(find(id));
    },

    async endSession({ session }) {
      await sessions.end(find(session).id);
    },

    async type({ session, data, key = randomId() }) {
      if (typed.has(key)) return;
      typed.add(key);
      for (const oldest of typed) if (typed.size <= REMEMBERED_KEYS || !typed.delete(oldest)) break;
      await sessions.type(find(session).id, data);
    },

    async resize({ session, cols, rows }) {
      await sessions.resize(find(session).id, cols, rows);
    },

    output: ({ session, maxBytes }) => sessions.output(find(session).id, maxBytes),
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
