import * as z from 'zod';
import type { AgentInfo, Diagnosis } from '../../core/report/diagnosis';
import type { Report } from '../../core/report/report';
import type { DispatcherView } from '../../core/scheduling/dispatchers';
import type { Settings } from '../../core/settings';
import { audiences, type QueueView } from '../../core/task/view';
import { absolutePath, change, environment, query } from '../method';

export const machineMethods = {
  queue: query({}).returns<QueueView>(),
  /** Notices of damage to the store that this audience has not been given yet. Each is given once. */
  takeNotices: query({ audience: z.enum(audiences) }).returns<readonly string[]>(),
  /** A paused queue starts nothing. Running tasks go on. */
  pauseQueue: change({ paused: z.boolean() }).returns<QueueView>(),
  /** Lets held accounts try again now. */
  releaseHolds: change({}).returns<QueueView>(),
  /** Asks every `drover serve` to end, and gives those that were asked. Agents go on with their turns. */
  stopServing: query({}).returns<DispatcherView[]>(),
  settings: query({}).returns<Settings>(),
  /** Changes the settings named. `null` puts one back to its default. */
  configure: change({ settings: z.record(z.string(), z.unknown()) }).returns<Settings>(),

  /** The built-in agents and the user's profiles, and where each is installed. It starts no agent. */
  agents: query({ environment }).returns<AgentInfo[]>(),
  /** Checks the agents' CLIs and git, as they are found with this environment. */
  doctor: query({ environment }).returns<Diagnosis>(),
  /** What happened in the last `hours`, and all that still waits for the user, however old. */
  report: query({
    folders: z.array(absolutePath).optional(),
    hours: z.number().positive().max(2160).default(24),
  }).returns<Report>(),
};
