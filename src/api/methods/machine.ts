import * as z from 'zod';
import type { Settings } from '../../core/settings';
import type { QueueView } from '../../core/task/view';
import { change, query } from '../method';

export const queueMethods = {
  queue: query({}).returns<QueueView>(),
  /** A paused queue starts nothing. Running tasks go on. */
  pauseQueue: change({ paused: z.boolean() }).returns<QueueView>(),
  /** Lets held accounts try again now. */
  releaseHolds: change({}).returns<QueueView>(),
  settings: query({}).returns<Settings>(),
  /** Changes the settings named. `null` puts one back to its default. */
  configure: change({ settings: z.record(z.string(), z.unknown()) }).returns<Settings>(),
};
