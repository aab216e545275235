// Finds out what the ntfy server lets Drover and strangers do, and so what can be answered through it.
import { messageOf } from '../../base/errors';
import type { PhoneAnswers } from '../../core/question/phone';
import type { System } from '../ports/system';
import type { State } from '../state/state';
import { StatusError, Topic } from './ntfy';

/** ntfy takes no longer name. */
const LONGEST_TOPIC = 64;

export interface Access {
  /** The setting, or less where the server is not set up for it. */
  readonly answers: PhoneAnswers;
  /** Where buttons post to, if anywhere takes their requests. */
  readonly tapTopic?: string;
  /** Sentences for the user, each with its cure. None names the topic, which on an open server is a secret. */
  readonly problems: readonly string[];
}

export async function isProtected(topic: Topic, signal: AbortSignal): Promise<boolean> {
  return !(await topic.mayRead('anyone', topic.name, signal)) && !(await topic.mayWrite('anyone', topic.name, signal));
}

/** Rejects if the server cannot tell just now. */
export async function checkAccess(topic: Topic, wanted: PhoneAnswers, signal: AbortSignal): Promise<Access> {
  try {
    if (!(await topic.mayRead('drover', topic.name, signal))) return { answers: 'off', problems: [refused(topic)] };
    const [tapTopic, isOpen] = await Promise.all([
      findTapTopic(topic, signal),
      wanted === 'all' && isProtected(topic, signal).then((is) => !is),
    ]);
    const problems = [...(isOpen ? [OPEN_TOPIC] : []), ...(tapTopic === undefined ? [NO_BUTTONS] : [])];
    return { answers: isOpen ? 'questions' : wanted, tapTopic, problems };
  } catch (error) {
    if (!(error instanceof StatusError) || error.mayPass) throw error;
    const problem = `${topic.host} does not answer as an ntfy topic does: ${error.message}. Set drover.webhookUrl to the topic's own address, as in https://HOST/TOPIC.`;
    return { answers: 'off', problems: [problem] };
  }
}

/** A button's request has no login. A topic of their own keeps taps out of the user's notifications. */
async function findTapTopic(topic: Topic, signal: AbortSignal): Promise<string | undefined> {
  const second = `${topic.name}-answers`;
  const isUsable =
    second.length <= LONGEST_TOPIC &&
    (await topic.mayWrite('anyone', second, signal)) &&
    (await topic.mayRead('drover', second, signal));
  if (isUsable) return second;
  return (await topic.mayWrite('anyone', topic.name, signal)) ? topic.name : undefined;
}

const OPEN_TOPIC =
  "The ntfy topic can be read or written with no login, so only a question's listed choices can be answered from a phone. Protect the topic, or set drover.webhookAnswers to questions.";

const NO_BUTTONS =
  "Notifications have no buttons, because a tap carries no login and the ntfy server takes nothing without one. Run `ntfy access everyone TOPIC-answers write-only` there, and let Drover's user read that topic.";

const refused = ({ host }: Topic): string =>
  `The ntfy server at ${host} refuses Drover's login. Put a user who may read and write the topic in drover.webhookUrl, as in https://NAME:PASSWORD@HOST/TOPIC.`;

/** What stands between the user and answering from a phone, as sentences with the cure. It publishes nothing. */
export async function phoneProblems(
  { system, settings }: Pick<State, 'settings'> & { readonly system: Pick<System, 'request' | 'readLines'> },
  signal: AbortSignal,
): Promise<string[]> {
  const { webhookUrl, webhookFormat, webhookAnswers } = settings();
  if (webhookAnswers === 'off') return [];
  if (!webhookUrl)
    return ["drover.webhookAnswers is on, but nothing is sent. Set drover.webhookUrl to an ntfy topic's address."];
  if (webhookFormat !== 'ntfy')
    return [
      `drover.webhookAnswers is on, but a ${webhookFormat} webhook has no buttons. Set drover.webhookFormat to ntfy.`,
    ];
  const topic = new Topic(system, webhookUrl);
  try {
    const { answers, problems } = await checkAccess(topic, webhookAnswers, signal);
    return answers === 'off' || (await topic.mayWrite('drover', topic.name, signal)) ? [...problems] : [refused(topic)];
  } catch (error) {
    signal.throwIfAborted();
    return [
      `The ntfy server at ${topic.host} cannot be used: ${messageOf(error)}. Check drover.webhookUrl, and that the server is up.`,
    ];
  }
}
