import { environment, query } from '../method';

export interface AgentInfo {
  readonly name: string;
  readonly title: string;
  /** Absent when it is not installed. */
  readonly path?: string;
}

export const overviewMethods = {
  agents: query({ environment }).returns<AgentInfo[]>(),
};
