import type { Logger } from '../base/logger';
import type { System } from '../engine/ports/system';
import { keepAwake, sleepInhibitor } from './keep-awake';
import { postWebhook } from './webhook';

export const createSystem = ({ logger }: { logger: Logger }): System => ({
  keepAwake: (signal) => keepAwake(sleepInhibitor(process.platform), logger, signal),
  post: (request, signal) => postWebhook(request, logger, signal),
});
