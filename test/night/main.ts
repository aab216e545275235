import { withBubblewrap } from '../support/bubblewrap';
import { startDrover } from '../support/engine';
import { until } from '../support/until';
import { commandsFor, makeProject } from './project';
import { startRegistry } from './registry';

const AGENTS = ['claude', 'codex', 'gemini'];
const NAMES = ['orders', 'carts', 'users', 'prices', 'stock', 'refunds', 'coupons', 'reviews', 'invoices', 'taxes'];
const NIGHT_MS = 30 * 60_000;
/** With two spaces in the command and one in its output, a result that only quotes the command does not count. */
const [THEN_SAY_SO, SAID_SO] = [' && echo it  worked', 'it worked'];

async function night(repo, sandbox) {
  const worked = new Set();
  function script({ prompt, results }) {
    const index = NAMES.findIndex((name) => prompt.includes(`Add the ${name} route`));
    const commands = commandsFor(NAMES[index], Math.floor(index / AGENTS.length));
    for (const [step, result] of results.entries()) if (result.includes(SAID_SO)) worked.add(commands[step]);
    return results.length < commands.length ? { shell: commands[results.length] + THEN_SAY_SO } : 'Done.';
  }

  const drover = await startDrover({ repo, script, env: withBubblewrap, settings: { concurrency: 5 } });
  try {
    const tasks = NAMES.map((name, index) => ({
      prompt: `Add the ${name} route`,
      agent: AGENTS[index % AGENTS.length],
    }));
    await drover.submit({ defaults: { sandbox }, tasks });
    const isOver = async () => (await drover.api.list({ states: ['queued', 'running'] })).length === 0;
    await until('the morning', isOver, NIGHT_MS);
    const all = await drover.api.list({});
    for (const { title, agent, state, check, detail } of all)
      console.error(`  ${title} (${agent}): ${state} ${check ?? detail?.split('\n')[0]}`);
    return {
      ready: all.filter(({ state, check }) => state === 'review' && check === 'passed').length,
      questions: drover.events.filter(({ type }) => type === 'question.asked').length,
      commands: worked.size,
    };
  } finally {
    await drover.dispose();
  }
}

const registry = await startRegistry(['express', 'which']);
const repo = await makeProject(registry);
console.log(`${NAMES.length} tasks, ${registry.size} packages\n`);
console.log('| Night | In review, check passed | Questions | Commands that worked |\n| --- | --- | --- | --- |');
for (const name of process.argv[2] ? process.argv.slice(2) : ['sandbox', 'plain']) {
  const { ready, questions, commands } = await night(repo, name === 'sandbox');
  console.log(`| ${name} | ${ready} | ${questions} | ${commands} |`);
  if (name === 'sandbox' && (ready < NAMES.length || questions > 0 || commands < 30)) process.exitCode = 1;
}
registry.close();
