// How soon the end of a turn, or a question, is known. The clock starts when the model's reply is let go.
import { setTimeout } from 'node:timers/promises';
import { connect } from '../../src/host/connect';
import { quiet } from '../support/logger';
import { held } from '../support/model';
import { keeperDist } from '../support/sessions';
import { until } from '../support/until';
import { bareClaude } from './bare-claude';
import { inTurns, median, nextEvent, withDrover } from './measure';

const ROUNDS = 9;
/** The model thinks for this long, which also lets all that the prompt set off die down. */
const THINKING_MS = 1200;
const STILL_MS = 2000;
const ask = [{ question: 'Which?', options: ['A', 'B'] }];
const isIdle = ({ type, activity }) => type === 'session.activity' && activity === 'idle';

/** Prompts, lets the model think, and gives the time from its reply until what `listen` waits for. */
async function replyTo(model, prompt, listen, reply = 'Done.') {
  const thought = held();
  let asked = false;
  model.script = ({ results }) => (results.length > 0 ? 'Thanks.' : ((asked = true), thought.reply));
  await prompt();
  await until('the request', () => asked);
  const known = listen();
  await setTimeout(THINKING_MS);
  const repliedAt = performance.now();
  thought.release(reply);
  return (await known) - repliedAt;
}

/** A task whose agent is up, and a function that gives it one more turn. */
async function conversation(drover, agent) {
  const task = await drover.add({ agent, prompt: 'Hello' });
  await drover.reach(task, 'review');
  return { task, prompt: () => drover.api.send({ task, text: 'Again' }) };
}

export const turns = () =>
  withDrover({}, async (drover) => {
    const { model, home, env } = drover;
    const window = await connect({ home, dist: keeperDist(), logger: quiet, dispatch: false, environment: env });
    const { task, prompt } = await conversation(drover, 'claude');
    const bare = await bareClaude({ cwd: drover.repo, env });
    await bare.ready();
    const barePrompt = () => bare.type('Again');
    const stills = [];

    const [idle, bareIdle, question, bareQuestion] = await inTurns(
      ROUNDS,
      () => replyTo(model, prompt, () => nextEvent(window.api, isIdle)).finally(() => drover.reach(task, 'review')),
      async () => {
        let stoppedAt;
        const took = await replyTo(model, barePrompt, async () => ([stoppedAt] = await bare.hook('Stop'))[0]);
        await until('a still screen', () => performance.now() - bare.outputAt > STILL_MS);
        stills.push(bare.outputAt + STILL_MS - (stoppedAt - took));
        return took;
      },
      async () => {
        const took = await replyTo(
          model,
          prompt,
          () => nextEvent(window.api, ({ type }) => type === 'question.asked'),
          { ask },
        );
        await drover.answer(task, 'A');
        await drover.reach(task, 'review');
        return took;
      },
      async () => {
        const hook = bare.hook('PermissionRequest');
        const took = await replyTo(model, barePrompt, async () => (await hook)[0], { ask });
        const decision = { behavior: 'deny', message: 'No.' };
        (await hook)[2].end(JSON.stringify({ hookSpecificOutput: { hookEventName: 'PermissionRequest', decision } }));
        await bare.hook('Stop');
        return took;
      },
    );
    await Promise.all([bare.close(), window.close()]);

    const beside = (work, ours, theirs, withinMs) => ({
      work,
      value: median(ours),
      baseline: { name: 'bare hook listener', value: median(theirs) },
      target: `within ${withinMs} ms`,
      met: median(ours) - median(theirs) <= withinMs,
    });
    const work = "Model's reply → `idle` in a second window, Claude Code";
    return [
      beside(work, idle, bareIdle, 50),
      { work: 'The same', value: median(idle), baseline: { name: '2 s still screen', value: median(stills) } },
      beside('Agent asks → question in a second window', question, bareQuestion, 100),
    ];
  });

export async function screens() {
  const rows = [];
  for (const agent of ['claude', 'codex', 'gemini']) {
    await withDrover({ cli: { hooks: false } }, async (drover) => {
      const { task, prompt } = await conversation(drover, agent);
      if (!(await drover.get(task)).session.screenOnly) throw new Error(`${agent} was heard by its hooks.`);
      const stills = [];
      let outputAt;
      const view = drover.api.view((await drover.get(task)).session.id, () => void (outputAt = performance.now()));
      const [idle] = await inTurns(5, async () => {
        let idleAt;
        const took = await replyTo(drover.model, prompt, async () => (idleAt = await nextEvent(drover.api, isIdle)));
        await until('a still screen', () => performance.now() - outputAt > STILL_MS);
        stills.push(outputAt + STILL_MS - (idleAt - took));
        return took;
      });
      view.dispose();
      // An `idle` while the model was still thinking would show as a negative time.
      const met = median(idle) <= 500 && Math.min(...idle) > 0;
      const baseline = { name: '2 s still screen', value: median(stills) };
      rows.push({
        work: `Reply → \`idle\` from the screen alone, ${agent}`,
        value: median(idle),
        baseline,
        target: '500 ms, none false',
        met,
      });
    });
  }
  return rows;
}
