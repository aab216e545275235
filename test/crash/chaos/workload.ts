import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { scratch } from '../../support/scratch';

const answersIn = (text) => text.match(/answer-\d+/g) ?? [];

const reach = (url) => ({ network: `localhost:${new URL(url).port}`, env: 'SMALL_AGENT_MODEL' });

/** The tasks, the model behind their agent, and an account of what really ran that owes nothing to Drover. */
export function createWorkload({ sandboxed }) {
  const trace = join(scratch('trace'), 'lines');
  writeFileSync(trace, '');
  const heard = new Set();

  const step = (name, label, command) => ({
    name: label,
    run: `echo ${name} ${label} $DROVER_ANSWER >> ${trace}; ${command}`,
  });
  const write = (name) => step(name, 'write', `sleep 0.5; echo ${name} > ${name}.txt`);
  const commit = (name) =>
    step(
      name,
      'commit',
      // Each run needs a file of its own, and in a sandbox every run has the same process id.
      `file=$(mktemp ${name}.XXXXXXXX) && echo $file > $file && git add $file && git commit -qm "Work on ${name}" && ` +
        `made=$(git rev-parse HEAD) && echo ${name} committed $made $file >> ${trace}`,
    );
  const ask = (name) =>
    step(
      name,
      'ask',
      `if [ -n "$DROVER_ANSWER" ]; then echo $DROVER_ANSWER > ${name}.answer; ` +
        `else echo '{"status": "need_input", "question": "Which?"}'; fi`,
    );

  return {
    /** Of each four tasks, one has an agent in a terminal and one an agent that speaks ACP. */
    task: (name, number, modelUrl, agent = [undefined, 'claude', undefined, 'small'][(number - 1) % 4]) => ({
      title: name,
      ...(agent === 'small' ? { agent, allow: ['echo', 'tee'] } : { allowTools: ['Bash'] }),
      sandbox: Boolean(sandboxed) &&
        number % 8 < 4 && { write: dirname(trace), ...(agent === 'small' && reach(modelUrl)) },
      continueOnFailure: false,
      check: `test -s ${name}.answer`,
      steps: agent
        ? [write(name), { name: 'agent', prompt: `Work on ${name}.` }]
        : [write(name), ask(name), commit(name)],
    }),

    /** Asks until it has an answer, writes that down, and finishes. It goes by the conversation alone, as a model does. */
    script({ history, results }) {
      // Other tasks are named too, in the recent commit subjects that an ACP agent gets ahead of its prompt.
      const name = /Work on (task-\d+)\./.exec(history)?.[1];
      const answers = answersIn(history);
      for (const answer of answers) heard.add(answer);
      if (answers.length === 0) return { ask: [{ question: 'Which?', options: ['This', 'That'] }] };
      if (results.some((result) => result.includes('written-down'))) return 'Done.';
      return { shell: `echo ${answers.at(-1)} | tee ${name}.answer && echo written-down` };
    },

    /** What a task's commands traced under a label, as lists of words. */
    traced: (name, label) =>
      readFileSync(trace, 'utf8')
        .split('\n')
        .map((line) => line.split(' '))
        .flatMap(([who, what, ...rest]) => (who === name && what === label ? [rest] : [])),
    wasHeard: (answer) => heard.has(answer) || answersIn(readFileSync(trace, 'utf8')).includes(answer),
  };
}
