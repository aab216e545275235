// The engine knows a task by its local paths and this machine's clock. An agent on another machine has its own of both.
import { hasCode } from '../base/errors';
import { mapTexts } from '../base/text';
import type { Agent, AgentSession } from '../engine/ports/agents';
import type { Place, Remote } from '../engine/ports/executor';

export function onAnotherMachine(agent: Agent, place: Place, { there, here }: Remote): Agent {
  /** The user's edits and Drover's commits go out before the agent is set to work. If the place has gone, so has it. */
  const push = (signal: AbortSignal) =>
    place.push(signal).catch((error: unknown) => {
      if (!hasCode(error, 'place_gone')) throw error;
    });

  const translated = (session: AgentSession): AgentSession => ({
    get reading() {
      return mapTexts(session.reading, here);
    },
    get acceptsInput() {
      return session.acceptsInput;
    },
    send: (input, signal) => push(signal).then(() => session.send(mapTexts(input, there), signal)),
    answer: (key, reply, signal) => push(signal).then(() => session.answer(key, mapTexts(reply, there), signal)),
    interrupt: () => session.interrupt(),
    screenTail: () => session.screenTail(),
    judged: (activity, evidence) => session.judged(activity, evidence),
    limit: (limits) => session.limit(limits),
    acknowledge: (cursor) => session.acknowledge(cursor),
  });

  return {
    ...agent,
    launch: (request) => agent.launch(mapTexts(request, there)),
    follow: async (request) =>
      translated(
        await agent.follow({
          ...request,
          onEntries(entries) {
            const aheadMs = place.now() - Date.now();
            request.onEntries?.(entries.map((entry) => ({ ...mapTexts(entry, here), atMs: entry.atMs - aheadMs })));
          },
          onUpdate({ reading, notes, bookmark }) {
            const aheadMs = place.now() - Date.now();
            const onOurClock = notes.map((note) => ({ ...note, atMs: note.atMs - aheadMs }));
            request.onUpdate({ reading: mapTexts(reading, here), notes: mapTexts(onOurClock, here), bookmark });
          },
        }),
      ),
  };
}
