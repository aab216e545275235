// All that an agent says reaches the engine through here, with the task's secrets masked.
import { hideSecrets, maskSecrets, revealSecrets } from '../../base/secrets';
import type { Ask, Part, Reply } from '../../core/question/question';
import type { Reading } from '../../core/session/reading';
import type { Agent, AgentSession, FollowRequest } from '../ports/agents';

type Mask = (text: string) => string;

export async function followMasked(agent: Agent, request: FollowRequest, secrets: readonly string[]) {
  if (secrets.length === 0) return agent.follow(request);
  const mask: Mask = (text) => maskSecrets(text, secrets);
  const { bookmark: from, onUpdate } = request;
  const session = await agent.follow({
    ...request,
    bookmark: from && { ...from, memory: revealSecrets(from.memory, secrets) },
    onUpdate: ({ reading, bookmark, notes }) =>
      onUpdate({
        reading: maskedReading(reading, mask),
        // The detector needs its memory back as it was.
        bookmark: { ...bookmark, memory: hideSecrets(bookmark.memory, secrets) },
        notes: notes.map((note) => ({ ...note, text: mask(note.text), detail: note.detail && mask(note.detail) })),
      }),
  });
  return maskedSession(session, mask);
}

const maskedSession = (session: AgentSession, mask: Mask): AgentSession => ({
  get reading() {
    return maskedReading(session.reading, mask);
  },
  get acceptsInput() {
    return session.acceptsInput;
  },
  screenTail() {
    const { text, outputAtMs } = session.screenTail();
    return { text: mask(text), outputAtMs };
  },
  answer(key, reply, signal) {
    const parts = session.reading.asks.find((ask) => ask.key === key)?.parts ?? [];
    return session.answer(key, withRealLabels(reply, parts, mask), signal);
  },
  send: (input, signal) => session.send(input, signal),
  interrupt: () => session.interrupt(),
  judged: (activity, evidence) => session.judged(activity, evidence),
  limit: (limits) => session.limit(limits),
  acknowledge: (cursor) => session.acknowledge(cursor),
});

function maskedReading(reading: Reading, mask: Mask): Reading {
  const { evidence, doing, message, trouble, asks } = reading;
  return {
    ...reading,
    evidence: mask(evidence),
    doing: doing && mask(doing),
    message: message && mask(message),
    trouble: trouble && { ...trouble, text: mask(trouble.text) },
    asks: asks.map((ask) => maskedAsk(ask, mask)),
  };
}

function maskedAsk(ask: Ask, mask: Mask): Ask {
  const { text, detail, parts, tool } = ask;
  // Masked, two commands could look alike, and a standing permission for one would cover the other.
  const hasSecret = tool?.subject !== undefined && mask(tool.subject) !== tool.subject;
  return {
    ...ask,
    text: mask(text),
    detail: detail && { ...detail, text: mask(detail.text) },
    parts: parts.map((part) => maskedPart(part, mask)),
    tool: hasSecret ? { name: tool.name } : tool,
  };
}

function maskedPart(part: Part, mask: Mask): Part {
  const labels = part.options.map(({ label }) => mask(label));
  const options = part.options.map(({ label: real, description }, index) => {
    const label = mask(real);
    const isAlike = label !== real && labels.indexOf(label) !== labels.lastIndexOf(label);
    return { label: isAlike ? `${label} (${index + 1})` : label, description: description && mask(description) };
  });
  return { ...part, text: mask(part.text), options };
}

function withRealLabels(reply: Reply, parts: readonly Part[], mask: Mask): Reply {
  if (reply.kind !== 'choices') return reply;
  const choices = reply.choices.map((choice, index) => {
    const part = parts[index];
    const shown = part ? maskedPart(part, mask).options.map(({ label }) => label) : [];
    return { ...choice, labels: choice.labels.map((label) => part?.options[shown.indexOf(label)]?.label ?? label) };
  });
  return { ...reply, choices };
}
