import type { Trouble } from '../core/session/reading';
import type { Complaint } from './cli';
import { resetTime } from './reset-time';
import { unspaced } from './wrapped-text';

// A terminal wraps lines inside words, so these are matched against text with no spaces in it.
const CREDIT =
  /creditbalance(is)?toolow|spend(ing)?(limit|cap)|outof(usage)?credits|insufficient_?(quota|funds|credit)|billing_error|paymentrequired/;
const LOGIN =
  /invalid(x-)?api-?key|incorrectapikey|apikey(is)?(notvalid|expired)|run\/login|not(logged|signed)in|(log|sign)inagain|(login|token|session)(has|was)?(expired|revoked)|unauthori[sz]ed|unauthenticated|authentication_?(error|failed)|(error|status):?401/;
const LIMIT =
  /hityour.{0,30}limit|limitreached|reachedyour.{0,30}limit|usage_?limit|rate_?limit|limitwillreset|outof(extra)?usage|exhaustedyour|quotaexceeded|resource_exhausted|toomanyrequests|(error|status|code)\W{0,2}429|\(429\)/;
/** A full context is a limit that no waiting cures. */
const CONTEXT = /(context|token|output|size|length)(window)?limit/;

function kindOf(text: string): Trouble['kind'] {
  const squeezed = unspaced(text.toLowerCase());
  if (CREDIT.test(squeezed)) return 'credit';
  if (LOGIN.test(squeezed)) return 'login';
  return LIMIT.test(squeezed) && !CONTEXT.test(squeezed) ? 'limit' : 'api';
}

/** Makes sense of what a CLI said as its turn failed. `zone` is for a time that names none. */
export function troubleOf(complaint: Complaint, nowMs: number, zone?: string): Trouble {
  const { text, resumesItself = false } = complaint;
  const worded = kindOf(text);
  // Running out of money comes with the status of a rate limit, but no reset will end it.
  const kind = worded === 'credit' ? worded : (complaint.kind ?? worded);
  if (kind !== 'limit') return { kind, text };
  return { kind, text, resetsAtMs: complaint.resetsAtMs ?? resetTime(text, nowMs, zone), resumesItself };
}
