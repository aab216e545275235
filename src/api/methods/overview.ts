import * as z from 'zod';
import type { AgentInfo, Diagnosis } from '../../core/report/diagnosis';
import type { Report } from '../../core/report/report';
import { absolutePath, environment, query } from '../method';

export const overviewMethods = {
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
