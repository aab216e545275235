// What tests say to an engine, whether its ports are real or fake.
import assert from 'node:assert/strict';

/** `until(what, probe, timeoutMs)` waits on whichever clock the engine has. */
export function taskCalls({ api, repo, events, errors, until }) {
  const calls = {
    /** Queues the tasks of a task file, given as a value, and returns their ids. */
    submit: async (value, options = {}) =>
      (await api.submit({ folder: repo, source: { value }, ...options })).map(({ id }) => id),
    add: async (task) => (await calls.submit(task))[0],
    get: (task) => api.get({ task }),

    /** Waits until a task has a state, or passes a test, and returns its detail. An unexpected failure throws. */
    reach(task, wanted, timeoutMs = undefined) {
      const isThere = typeof wanted === 'function' ? wanted : ({ state }) => state === wanted;
      const probe = async () => {
        const detail = await calls.get(task);
        if (isThere(detail)) return detail;
        assert.notEqual(detail.state, 'failed', `${detail.detail}\n${errors.join('\n')}`);
      };
      return until(async () => `${wanted}\n${await calls.describe(task)}`, probe, timeoutMs);
    },
    question: (task) =>
      until(
        async () => `a question\n${await calls.describe(task)}`,
        async () => (await api.questions({ task }))[0],
      ),
    /** Answers the task's next question, and returns it. */
    async answer(task, answer) {
      const question = await calls.question(task);
      await api.answer({ question: question.id, answer });
      return question;
    },

    /** The types of a task's events, without those of sessions. */
    eventsOf: (task) =>
      events.filter((each) => each.task === task && each.type !== 'session.activity').map(({ type }) => type),
    decisions: async (task) =>
      (await api.timeline({ task })).filter(({ kind }) => kind === 'decision').map(({ text }) => text),

    /** What a failing test shows of a task. */
    async describe(task) {
      const { state, reason, detail, sessions } = await calls.get(task);
      const timeline = (await api.timeline({ task, limit: 30 })).map(({ kind, text }) => `  ${kind}: ${text}`);
      const last = sessions.at(-1);
      const screen = last && (await api.output({ session: last.id, maxBytes: 2000 })).text;
      return [`${state} ${reason} ${detail}`, ...timeline, JSON.stringify(last), screen, ...errors].join('\n');
    },
  };
  return calls;
}

/** Call inside `describe`. Returns a `start` whose engines are disposed of after each test. */
export function disposedAfterEach(start) {
  const started = [];
  afterEach(async function () {
    // A hook that throws would skip the rest of the suite.
    for (const drover of started.splice(0)) await drover.dispose().catch((error) => this.test.error(error));
  });
  return async (options = {}) => started[started.push(await start(options)) - 1];
}
