import { randomUUID } from 'node:crypto';
import { memorySchema } from '../../src/agents/acp/reader';
import { createAgents } from '../../src/agents/registry';
import { fromStored } from '../../src/agents/terminal/memory';
import type { Activity, Reading } from '../../src/core/session/reading';
import { settingsSchema } from '../../src/core/settings';
import type { AgentSession, Update } from '../../src/engine/ports/agents';
import { localPlace } from '../../src/executors/local/local';
import { cliEnvironment } from '../support/clis';
import { startModel } from '../support/model';
import { repository } from '../support/scratch';
import { testSessions } from '../support/sessions';
import { until } from '../support/until';

/** The first input waits for the CLI to start, and perhaps to redraw a long conversation, on a loaded machine. */
const SEND_LIMIT_MS = 110_000;

export const never = new AbortController().signal;

/**
 * One agent at the Agent port, with real keepers, its real CLI and a scripted model. `arrange` may change the
 * environment, and the scratch home that it names. Call `dispose` after.
 */
export async function agentBench(name: string, { settings = {}, trusted = true, arrange = undefined, ...setup } = {}) {
  const model = await startModel();
  const cwd = repository();
  const keepers = await testSessions();
  const { sessions, logged } = keepers;
  const env = cliEnvironment(model, { trust: trusted ? [cwd] : [], hookCommand: sessions.hookCommand, ...setup });
  arrange?.(env);
  const log = (message) => void logged.push(message);
  const logger = { info: log, warn: log, error: log };
  const place = localPlace({ sessions });
  const agent = createAgents({ place, logger }).get(name, settingsSchema.parse(settings));
  const scope = new AbortController();
  const updatesOfRuns: Update[][] = [];
  let readMemory: (stored: unknown) => unknown = fromStored;

  /** Launches a session and follows it. `options` are the task's; the rest goes to `Agent.launch`. */
  async function start({ options = {}, size = undefined, ...request } = {}) {
    const id = randomUUID();
    const launch = await agent.launch({
      ...{ session: id, cwd, env, folders: [], allowCommands: [], ...request },
      options: { permissions: 'edits', allowTools: [], denyTools: [], args: [], ...options },
    });
    await sessions.start({ ...launch, id, cwd, size });
    if (launch.acp) readMemory = (stored) => memorySchema.parse(stored);
    const updates: Update[] = [];
    updatesOfRuns.push(updates);
    let attachment: AbortController;

    const run = {
      id,
      updates,
      session: undefined as AgentSession,
      get reading(): Reading {
        return run.session.reading;
      },
      get notes() {
        return updates.flatMap(({ notes }) => notes);
      },
      detach: () => attachment.abort(),
      /** Follows from the last bookmark, as an engine that takes over does. */
      async attach({ bookmark } = updates.at(-1) ?? {}) {
        attachment = new AbortController();
        run.session = await agent.follow({
          session: id,
          bookmark: bookmark && JSON.parse(JSON.stringify(bookmark)),
          launchedWith: launch.tookPrompt ? 'launch' : undefined,
          onUpdate: (update) => updates.push(update),
          signal: AbortSignal.any([scope.signal, attachment.signal]),
        });
      },
      async until(what: Activity | ((reading: Reading) => unknown)) {
        const holds = typeof what === 'string' ? ({ activity }) => activity === what : what;
        return until(
          () => `${what}, with ${JSON.stringify(run.reading)} and this screen:\n${run.session.screenTail().text}`,
          () => holds(run.reading) && run.reading,
          SEND_LIMIT_MS,
        );
      },
      async send(input) {
        const whole = { id: randomUUID(), ...(typeof input === 'string' ? { kind: 'prompt', text: input } : input) };
        await run.session.send(whole, AbortSignal.timeout(SEND_LIMIT_MS)).catch((error) => {
          const state = `${JSON.stringify(run.reading)}\n${run.session.screenTail().text}`;
          throw Object.assign(new Error(`${error.message}\n${state}`), { code: error.code });
        });
        return whole.id;
      },
      /** Sends a prompt, and gives the first reading after it that is not work. So a false `idle` shows. */
      async prompt(input) {
        const from = updates.length;
        const taken = await run.send(input);
        return run.next(from, (reading) => reading.taken === taken);
      },
      /** Answers the first ask, and gives the first reading after that which is not work. */
      async answer(reply) {
        const { key } = run.reading.asks[0];
        const from = updates.length;
        await run.session.answer(key, reply, never);
        return run.next(from, ({ asks }) => asks[0]?.key !== key);
      },
      async next(from: number, counts: (reading: Reading) => boolean = () => true): Promise<Reading> {
        const find = () =>
          updates
            .slice(from)
            .map(({ reading }) => reading)
            .find((reading) => counts(reading) && !['working', 'retrying'].includes(reading.activity));
        await run.until(find);
        return find();
      },
      /** Waits for text on the screen, whether or not the session is being followed. */
      async shows(text: string) {
        const peek = new AbortController();
        let screen = '';
        await sessions.attach(id, 0, { entry() {}, screen: ({ lines }) => (screen = lines.join('\n')) }, peek.signal);
        await until(
          () => `"${text}" on this screen:\n${screen}`,
          () => screen.includes(text),
        ).finally(() => peek.abort());
      },
      /** Keys from a person. */
      type: (keys: string) => sessions.type(id, keys),
      end: () => sessions.end(id),
    };
    await run.attach();
    return run;
  }

  async function dispose() {
    scope.abort();
    await keepers.dispose();
    await model.close();
    // Whatever a real CLI has led the detector to store, the next engine has to be able to read.
    for (const { bookmark } of updatesOfRuns.flat()) readMemory(JSON.parse(JSON.stringify(bookmark.memory)));
  }

  return { agent, model, cwd, env, place, sessions, logged, start, dispose };
}
