import * as z from 'zod';
import type { Environment } from '../../base/environment';
import { messageOf } from '../../base/errors';
import { head, oneLine } from '../../base/text';
import { MINUTE_MS } from '../../base/time';
import type { TaskSpec } from '../../core/task/spec';
import { askAdviser, type AdviserParts } from './adviser';

const ANSWER_WAIT_MS = MINUTE_MS;
const MAX_TASK_TEXT = 6000;

interface Offer {
  readonly name: string;
  readonly title: string;
  readonly models: readonly string[];
}

interface Choosing {
  readonly spec: TaskSpec;
  readonly env: Environment;
  /** The agents that are installed, are not at a limit, and can honour the task's options. */
  readonly secrets?: readonly string[];
  readonly candidates: readonly string[];
}

/** Chooses for `agent: auto`. Any failure takes the default, or the first candidate if the default is not one. */
export async function pickAgent(
  adviser: AdviserParts,
  { spec, env, secrets, candidates }: Choosing,
  signal: AbortSignal,
): Promise<{ name: string; model?: string; reason: string }> {
  const { agents, settings, logger } = adviser;
  const { defaultAgent } = settings();
  const usual = defaultAgent === 'auto' ? (agents.names(settings())[0] ?? defaultAgent) : defaultAgent;
  const fallback = candidates.includes(usual) ? usual : (candidates[0] ?? usual);
  if (candidates.length === 0) return { name: fallback, reason: 'it is the default, and no agent is free to choose' };
  try {
    const offers = candidates.map((name) => {
      const { title, models } = agents.get(name, settings());
      return { name, title, models: spec.model === undefined ? models : [] };
    });
    if (offers.length === 1 && offers[0]?.models.length === 0)
      return { name: fallback, reason: 'it is the only one free' };
    const schema = z.object({
      reason: z.string().describe('One short sentence.'),
      agent: z.enum(candidates),
      model: z.string().describe("One of that agent's models, or empty for its own default."),
    });
    const answer = await askAdviser(
      adviser,
      { prompt: promptFor(spec, offers), schema, env, secrets, timeoutMs: ANSWER_WAIT_MS },
      signal,
    );
    const model = offers.find(({ name }) => name === answer.agent)?.models.find((each) => each === answer.model);
    return { name: answer.agent, model, reason: oneLine(answer.reason, 200) };
  } catch (error) {
    signal.throwIfAborted();
    logger.warn(`Could not choose an agent for "${spec.title}": ${messageOf(error)}`);
    return { name: fallback, reason: `it is the default, and choosing failed (${oneLine(messageOf(error), 200)})` };
  }
}

function promptFor({ title, steps }: TaskSpec, offers: readonly Offer[]): string {
  const prompts = steps.flatMap((step) => (step.kind === 'prompt' ? [step.text] : []));
  return `Choose the coding agent, and its model, for the task below. Do not do the task.
Take a small model for mechanical work, and a large one for design, debugging and changes across many files.

Agents: ${JSON.stringify(offers)}

Task: ${JSON.stringify({ title, prompt: head(prompts.join('\n\n'), MAX_TASK_TEXT) })}`;
}
