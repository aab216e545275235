import type { Session } from '../../core/session/session';
import type { Settings } from '../../core/settings';
import { isInteractive, type Task } from '../../core/task/task';
import { GUIDANCE } from '../../core/turn/prompts';
import type { Agents } from '../ports/agents';
import type { Sessions } from '../ports/sessions';
import type { TaskFiles } from '../ports/store';
import { merged, type Change } from '../state/change';
import type { Environments } from '../state/environments';
import type { Ledger } from '../state/ledger';
import type { Commands } from './commands';
import type { LiveAgents } from './live-agents';
import type { SpareAgents } from './spare-agents';
import { deadlineOf, newSession } from './task-sessions';

interface Parts {
  readonly ledger: Ledger;
  readonly sessions: Sessions;
  readonly agents: Agents;
  readonly files: TaskFiles;
  readonly environments: Environments;
  readonly commands: Commands;
  readonly live: LiveAgents;
  readonly spare: SpareAgents;
  readonly settings: () => Settings;
}

export interface AgentLaunch {
  readonly id: string;
  readonly agent: string;
  readonly model?: string;
  readonly owner: Session['owner'];
  /** The workspace's folders, the main one first. */
  readonly folders: readonly string[];
  readonly resume?: string;
  readonly prompt?: { readonly id: string; readonly text: string };
  /** Stored with the session's row, before its process starts. */
  readonly intent: (task: Task) => Change;
}

export type LaunchAgent = (task: string, launch: AgentLaunch, signal: AbortSignal) => Promise<void>;

/** The one way that an agent session starts: for a first turn, a resume, a retry or the user. */
export function agentLauncher(parts: Parts): LaunchAgent {
  const { ledger, sessions, agents, files, environments, commands, live, spare, settings } = parts;
  return (taskId, { id, agent, model, owner, folders, resume, prompt, intent }, signal) =>
    spare.withRoom(signal, async () => {
      const task = ledger.task(taskId);
      const { spec, progress } = task;
      const [cwd = '', ...others] = folders;
      // Some CLIs ask whether to trust each further folder, so this one is given only where it will be read.
      const readsResults = spec.steps.length > 1 || progress?.results.some(({ outputFile }) => outputFile);
      const permissions = spec.permissions === 'plan' && progress?.planApproved ? 'edits' : spec.permissions;
      const { tookPrompt, ...program } = await agents.get(agent, settings()).launch({
        session: id,
        cwd,
        env: await environments.of(task),
        options: { ...spec, model, permissions },
        guidance: owner === 'user' || isInteractive(task) ? undefined : GUIDANCE,
        folders: readsResults ? [...others, await files.sharedFolder(taskId)] : others,
        allowCommands: spec.check ? [spec.check.command] : [],
        resume,
        prompt: prompt?.text,
      });
      const secrets = await environments.secrets(taskId);
      signal.throwIfAborted();

      const launchedWith = tookPrompt ? prompt?.id : undefined;
      const row = newSession(task, { id, kind: 'agent', owner, label: agent, model, launchedWith });
      sessions.expect(id);
      try {
        await ledger.commit(taskId, merged({ sessions: [row] }, intent(ledger.task(taskId))));
        const limits = { deadlineAtMs: owner === 'task' ? deadlineOf(task) : undefined };
        await sessions.start({
          ...program,
          id,
          cwd,
          secrets,
          limits,
          maxLogBytes: settings().logSessionMegabytes * 1e6,
        });
      } catch (error) {
        ledger.background(commands.recordExit(id, { cause: 'lost' }));
        throw error;
      }
      await live.follow(row);
    });
}
