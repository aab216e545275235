import type { Logger } from '../base/logger';
import type { Clock, System } from '../engine/ports/system';
import { keepAwake, sleepInhibitor } from './keep-awake';
import { postWebhook } from './webhook';

export const createSystem = ({ logger }: { logger: Logger }): System => ({
  keepAwake: (signal) => keepAwake(sleepInhibitor(process.platform), logger, signal),
  post: (request, signal) => postWebhook(request, logger, signal),
});

export const systemClock: Clock = {
  now: () => Date.now(),
  setTimer(delayMs, ring) {
    const timer = setTimeout(ring, delayMs);
    return () => clearTimeout(timer);
  },
};
