import { setTimeout } from 'node:timers/promises';

const TASKS_UNDER_WAY = 8;
const LOOK_MS = 200;

/** Someone who keeps tasks coming, answers, retries and lands, and notes all that Drover acknowledges. */
export function startUser({ api, repo, model }, workload, random) {
  const [tasks, answers, refusals] = [new Map(), [], []];
  const [busy, answered] = [new Set(), new Set()];
  let [submitting, stopped] = [true, false];

  /** Calls overlap, as they do from several windows, but there is one at a time about each thing. */
  function act(subject, action) {
    if (busy.has(subject)) return;
    busy.add(subject);
    action()
      .catch((error) => stopped || refusals.push({ code: error.code, message: error.message }))
      .finally(() => busy.delete(subject));
  }

  async function submit() {
    const name = `task-${tasks.size + 1}`;
    const value = {
      ...workload.task(name, tasks.size + 1, model.url),
      ...(random.below(2) === 0 && { land: 'auto' }),
    };
    const [{ id }] = await api.submit({ folder: repo, source: { value } });
    tasks.set(id, name);
  }

  async function answer({ id, task, attempt }) {
    const text = `answer-${answered.add(id).size}`;
    await api.answer({ question: id, answer: text });
    answers.push({ question: id, task, attempt, text });
  }

  async function land(task) {
    const [result] = await api.land({ tasks: [task], strategy: random.pick(['squash', 'merge', 'rebase']) });
    if (result.outcome === 'refused') refusals.push({ code: result.code, message: result.detail });
  }

  const finished = (async () => {
    while (!stopped) {
      const open = await api.list({ states: ['queued', 'running', 'waiting', 'review', 'failed'] });
      if (!submitting && open.length === 0 && busy.size === 0) return;
      if (submitting && open.length < TASKS_UNDER_WAY) await submit();
      for (const { id, state } of open) {
        if (state === 'failed') act(id, () => api.retry({ task: id }));
        if (state === 'review') act(id, () => land(id));
      }
      for (const question of await api.questions({})) {
        if (!answered.has(question.id)) act(question.id, () => answer(question));
      }
      await setTimeout(LOOK_MS);
    }
  })();

  return {
    ...{ tasks, answers, refusals },
    /** Submits no more, and says whether the rest landed in time. */
    async finish(withinMs) {
      submitting = false;
      const done = await Promise.race([finished.then(() => true), setTimeout(withinMs, false, { ref: false })]);
      stopped = true;
      finished.catch(() => undefined);
      return done;
    },
  };
}
