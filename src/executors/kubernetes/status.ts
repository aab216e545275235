// Reads what Kubernetes says of a pod, or of a request.
import * as z from 'zod';
import { oneLine } from '../../base/text';
import { CONTAINER } from './manifest';

const told = z.object({ reason: z.string().default(''), message: z.string().default('') });
const containerSchema = z.object({
  name: z.string(),
  state: z.object({ waiting: told.optional(), running: z.unknown().optional(), terminated: told.optional() }),
});

export const podSchema = z.object({
  metadata: z.object({ deletionTimestamp: z.string().optional() }),
  status: told.extend({
    phase: z.string().default('Pending'),
    conditions: z.array(told.extend({ type: z.string(), status: z.string() })).default([]),
    containerStatuses: z.array(containerSchema).default([]),
    initContainerStatuses: z.array(containerSchema).default([]),
  }),
});
export type Pod = z.output<typeof podSchema>;

export type Standing =
  | { readonly is: 'starting' | 'running' }
  /** `how` is a phrase about "its pod". */
  | { readonly is: 'gone'; readonly how: string }
  | { readonly is: 'refused'; readonly why: string; readonly passing: boolean };

const NO_IMAGE = /^(ErrImage|ImagePull|InvalidImageName|RegistryUnavailable)/;
const NO_CONTAINER = /^(CreateContainer|RunContainer|StartError|ContainerCannotRun)/;
/** A registry that is busy or out of reach may answer later. One that has no such image will not. */
const PULL_MAY_PASS = /toomanyrequests|pull QPS|i\/o timeout|TLS handshake timeout|\b50[234]\b/i;

const worded = ({ reason, message }: z.output<typeof told>) => oneLine(message ? `${reason}: ${message}` : reason, 300);

export function standingOf(pod: Pod | undefined): Standing {
  if (!pod) return { is: 'gone', how: 'its pod was deleted' };
  const { phase, conditions, containerStatuses, initContainerStatuses, ...status } = pod.status;
  const own = containerStatuses.find(({ name }) => name === CONTAINER)?.state;
  const disruption = conditions.find(({ type, status }) => type === 'DisruptionTarget' && status === 'True');
  const isOver = ['Failed', 'Succeeded'].includes(phase) || own?.terminated !== undefined;
  const states = [...initContainerStatuses, ...containerStatuses].map(({ state }) => state);
  const fault = states
    .flatMap(({ waiting, terminated }) => waiting ?? terminated ?? [])
    .find(({ reason }) => NO_IMAGE.test(reason) || NO_CONTAINER.test(reason));

  if (status.reason === 'Evicted' || (disruption && (isOver || pod.metadata.deletionTimestamp)))
    return { is: 'gone', how: `its pod was evicted (${worded(disruption ?? status)})` };
  if (own?.terminated?.reason === 'OOMKilled') return { is: 'gone', how: 'its pod ran out of memory (OOMKilled)' };
  if (pod.metadata.deletionTimestamp) return { is: 'gone', how: 'its pod was deleted' };
  if (fault) {
    const what = NO_IMAGE.test(fault.reason) ? 'the image could not be pulled' : 'the container could not start';
    return { is: 'refused', why: `${what} (${worded(fault)})`, passing: PULL_MAY_PASS.test(fault.message) };
  }
  if (phase === 'Succeeded') return { is: 'gone', how: 'its pod ended, having had no engine for as long as "keep"' };
  if (isOver)
    return { is: 'gone', how: `its pod ended (${worded(status) || worded(own?.terminated ?? status) || phase})` };
  if (own?.running) return { is: 'running' };
  const unplaced = conditions.find(({ type, reason }) => type === 'PodScheduled' && reason === 'Unschedulable');
  return unplaced
    ? { is: 'refused', why: `no node has room (${worded(unplaced)})`, passing: true }
    : { is: 'starting' };
}

const UNREACHABLE =
  /Unable to connect|connection.* refused|timeout|deadline exceeded|gave no answer|no route to host|connection reset|EOF|ServiceUnavailable|TooManyRequests|InternalError|currently unable|error dialing backend/i;

/** Whether kubectl failed for want of an answer, and not because of one. */
export const isUnreachable = (words: string): boolean => UNREACHABLE.test(words) && !/x509|Forbidden/.test(words);

/** What kubectl's words mean for a task that wanted a pod. */
export function refusalIn(stderr: string): { why: string; passing: boolean } {
  const words = oneLine(stderr.replace(/^[EW]\d{4} .*\n/gm, '').replace(/error when creating "STDIN": /, ''), 400);
  const quota = /exceeded quota: .*/.exec(words)?.[0];
  if (quota) return { why: `the namespace is at its quota (${quota})`, passing: true };
  if (/Forbidden.*cannot \w+ resource/.test(words))
    return { why: `you lack a right that Drover needs in that namespace (${words})`, passing: false };
  return { why: words, passing: isUnreachable(words) };
}
