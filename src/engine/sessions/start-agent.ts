import { join } from 'node:path';
import type { Session } from '../../core/session/session';
import type { Task } from '../../core/task/task';
import type { Agents } from '../ports/agents';
import type { Change } from '../state/change';
import type { State } from '../state/state';
import type { LiveAgents } from './live-agents';
import type { Places } from './places';
import type { Place } from '../ports/executor';
import type { SpareAgents } from './spare-agents';
import type { TaskSessions } from './task-sessions';

interface Parts extends Pick<State, 'tasks' | 'taskFiles' | 'environments' | 'settings'> {
  readonly agents: Agents;
  readonly places: Places;
  readonly sessions: TaskSessions;
  readonly live: LiveAgents;
  readonly spare: SpareAgents;
}

interface AgentStart {
  readonly id: string;
  readonly agent: string;
  readonly model?: string;
  readonly owner: Session['owner'];
  /** The workspace's folders, the main one first. */
  readonly folders: readonly string[];
  readonly guidance?: string;
  readonly resume?: string;
  readonly prompt?: { readonly id: string; readonly text: string };
  /** Stored with the session's row, before its process starts. */
  readonly intent?: (task: Task) => Change;
}

/** Starts an agent's session: for a first turn, a resume, a retry or the user. */
export class AgentStarter {
  constructor(private readonly parts: Parts) {}

  start(taskId: string, request: AgentStart, signal: AbortSignal): Promise<void> {
    const { tasks, places, spare } = this.parts;
    const start = () => places.use(taskId, signal, (place) => this.#startIn(place, taskId, request, signal));
    return tasks.get(taskId).placement ? start() : spare.withRoom(signal, start);
  }

  async #startIn(place: Place, taskId: string, request: AgentStart, signal: AbortSignal): Promise<void> {
    const { tasks, taskFiles, environments, settings, agents, sessions, live } = this.parts;
    const { id, agent, model, owner, folders, guidance, resume, prompt, intent = () => ({}) } = request;
    const task = tasks.get(taskId);
    const { spec, progress } = task;
    const [cwd = '', ...others] = folders;
    // Some CLIs ask whether to trust each further folder, so this one is given only where it will be read.
    const readsResults = spec.steps.length > 1 || progress?.results.some(({ outputFile }) => outputFile);
    const permissions = spec.permissions === 'plan' && progress?.planApproved ? 'edits' : spec.permissions;
    const resumed = sessions.of(taskId).findLast(({ conversation }) => resume !== undefined && conversation === resume);
    const cli = agents.get(agent, settings(), place);
    const { tookPrompt, ...program } = await cli.launch({
      session: id,
      cwd,
      env: place.environment(await environments.of(task)),
      options: { ...spec, model, permissions },
      guidance,
      folders: readsResults ? [...others, await taskFiles.sharedFolder(taskId)] : others,
      checkouts: Object.fromEntries(
        task.workspace.inventory.flatMap(({ worktree, repo }) =>
          worktree
            ? [
                [worktree, repo],
                [join(worktree, spec.cwd ?? ''), repo],
              ]
            : [],
        ),
      ),
      allowCommands: spec.check ? [spec.check.command] : [],
      ownsFolder: task.workspace.inventory.some(
        ({ kind, worktree }) => kind === 'made' && folders.includes(worktree ?? ''),
      ),
      resume,
      conversationUsd: resumed?.lastReading?.conversationUsd,
      prompt: prompt?.text,
    });
    const launchedWith = tookPrompt ? prompt?.id : undefined;
    const row = { id, kind: 'agent', owner, label: agent, model, launchedWith, screenless: cli.screenless } as const;
    await live.follow(
      await sessions.start(taskId, { place, row, program: { ...program, cwd }, intent }, signal),
      place,
    );
  }
}
