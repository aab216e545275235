import { TRIAL_PROMPT } from '../../../src/agents/one-shot';
import { createAgents } from '../../../src/agents/registry';
import { troubleOf } from '../../../src/agents/trouble';
import { DroverError } from '../../../src/base/errors';
import type { Agents, AgentSession, FollowRequest } from '../../../src/engine/ports/agents';
import type { FakeCli } from './cli';

export const AGENT_PROGRAM = 'fake-agent';
const AT_PROMPT = ['idle', 'limit', 'error'];

/** The real agents' names, abilities and refusals, with a `FakeCli` in place of each program. */
export function fakeAgents({ local, model, logger }): Agents {
  const real = createAgents({ place: local, logger });
  return {
    names: real.names,
    get(name, settings, place = local) {
      const agent = real.get(name, settings, place);
      return {
        ...agent,
        locate: async () => AGENT_PROGRAM,
        version: async () => agent.testedVersion ?? '1.0.0',
        hindrances: async () => [],
        launch: async ({ env, ...request }) => ({
          command: AGENT_PROGRAM,
          args: [JSON.stringify({ ...request, name, can: agent.can })],
          env,
          tookPrompt: request.prompt !== undefined,
        }),
        follow: async (request) => follow(place.sessions.find(request.session).cli, request),
        askOnce: async ({ prompt, schema }) =>
          schema.parse((await model.ask({ kind: 'once', cli: name, prompt, prompts: [prompt], results: [] })).json),
        async tryAccount() {
          if (!agent.can.askOnce) return 'untried';
          const prompt = TRIAL_PROMPT;
          const { error, limit } = await model.ask({ kind: 'once', cli: name, prompt, prompts: [prompt], results: [] });
          if (limit) return { kind: 'limit', text: 'Usage limit reached', resumesItself: false, ...limit };
          return error ? troubleOf({ text: `API Error: ${error.status} ${error.message}` }, 0) : 'works';
        },
      };
    },
  };
}

function follow(cli: FakeCli, { bookmark, launchedWith, onUpdate, onEntries, signal }: FollowRequest): AgentSession {
  let cursor = bookmark?.cursor ?? 0;
  const reading = () => ({ taken: cli.reading.turns > 0 ? launchedWith : undefined, ...cli.reading });
  const isAt = (activities) => activities.includes(cli.reading.activity);

  function tell() {
    const notes = cli.notes.slice(cursor);
    cursor = cli.notes.length;
    onUpdate({ reading: reading(), notes, bookmark: { cursor, memory: {} } });
  }

  async function until(holds, caller) {
    while (!holds()) {
      if (cli.reading.exit) throw new DroverError('session_exited', 'The agent has exited.');
      await new Promise((resolve) => {
        const wake = () => resolve(cli.listeners.delete(wake));
        cli.listeners.add(wake);
      });
      for (const each of [caller, signal]) each.throwIfAborted();
    }
  }

  cli.say = (...entries) => onEntries(entries.map((entry) => ({ atMs: cli.process.clock.now(), ...entry })));
  cli.listeners.add(tell);
  signal.addEventListener('abort', () => cli.listeners.delete(tell));
  tell();

  return {
    get reading() {
      return reading();
    },
    get acceptsInput() {
      return isAt(AT_PROMPT);
    },
    async send(input, caller) {
      const open = input.duringBackground ? [...AT_PROMPT, 'background'] : AT_PROMPT;
      await until(() => cli.typed.has(input.id) || isAt(open), caller);
      if (!cli.typed.has(input.id)) void cli.input(input);
      await until(() => cli.taken.has(input.id), caller);
    },
    async answer(key, reply, caller) {
      const isGone = () => !cli.reading.asks.some((ask) => ask.key === key);
      if (!isGone() && !cli.frozen) cli.onReply(reply);
      await until(isGone, caller);
    },
    async interrupt() {
      if (!cli.frozen) cli.interrupt();
      return !cli.frozen;
    },
    screenTail: () => cli.screen,
    judged: (activity, evidence) => cli.update({ activity, evidence, message: cli.screen.text }),
    limit: async (limits) => cli.process.limit(limits),
    acknowledge() {},
  };
}
