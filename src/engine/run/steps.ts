import { paragraphs } from '../../base/text';
import { answerText, lapsedInto } from '../../core/question/answers';
import { inputRequest } from '../../core/question/need-input';
import { runningMs, type Assignment, type StepProgress } from '../../core/task/progress';
import type { Step } from '../../core/task/spec';
import { conversationOf } from '../../core/task/task';
import { stepName, stepPrompt } from '../../core/turn/prompts';
import { driveRespawn } from '../respawn/respawn';
import { merged } from '../state/change';
import type { Run } from '../state/run';
import { askForInput } from '../turn/ask-for-input';
import { timedOut } from '../turn/follow-turn';
import { shortened, stepEnded, writeResults, type StepOutcome } from '../turn/results';
import { takeTurn } from '../turn/turns';

type StepOf<Kind extends Step['kind']> = Extract<Step, { kind: Kind }>;

/** Runs the step at hand, or carries it on, and records its result. */
export async function runStep(run: Run, step: Step): Promise<void> {
  if (!run.progress.step) await beginStep(run, step);
  const ended = await shortened(run, await (step.kind === 'prompt' ? promptStep(run, step) : toolStep(run, step)));
  if (step.kind !== 'prompt') await run.parts.workspaces.checkpoint(run.id, `After ${stepName(step)}`);

  const { task } = run;
  const change = stepEnded(task, ended, ended.outcome === 'failed' && !task.spec.continueOnFailure);
  const onlyCommands = task.spec.steps.every(({ kind }) => kind !== 'prompt');
  await run.commit(
    change.task?.progress ?? {},
    merged(change, onlyCommands ? { task: { summary: ended.output } } : {}),
  );
}

async function beginStep(run: Run, step: Step): Promise<void> {
  await run.untilDispatching();
  const agent = step.kind === 'prompt' ? await namedAgent(run, step) : undefined;
  const index = run.progress.results.length;
  const name = stepName(step);
  await run.commit(
    { step: { startedAfterMs: runningMs(run.progress, Date.now()), round: 0, ownAgent: agent && run.task.agent } },
    {
      status: { state: 'running', phase: 'step' },
      task: agent && { agent },
      events: [{ type: 'step.started', step: index, kind: step.kind, name }],
      notes: run.task.spec.steps.length > 1 ? [{ kind: 'step', text: `Step ${index + 1} started: ${name}` }] : [],
    },
  );
}

async function namedAgent(run: Run, { agent, model }: StepOf<'prompt'>): Promise<Assignment | undefined> {
  if (agent === undefined && model === undefined) return undefined;
  const { agents, settings, environments } = run.parts;
  const own = run.task.agent;
  const name = agent ?? own.name;
  const account = agents.get(name, settings()).account(await environments.of(run.task));
  return { name, account, model: model ?? (name === own.name ? own.model : undefined) };
}

async function promptStep(run: Run, step: StepOf<'prompt'>): Promise<StepOutcome> {
  const { results } = run.progress;
  const isLast = run.task.spec.steps.findLastIndex(({ kind }) => kind === 'prompt') === results.length;
  const respawns = () => isLast && !!(run.task.spec.respawn ?? run.task.respawn);
  const text = stepPrompt(run.task, step.text, results.length > 0 ? await writeResults(run) : undefined);
  const first = { key: `step:${results.length}`, input: { kind: 'prompt', text, opening: true } } as const;

  const end = await (respawns() ? driveRespawn(run, first) : takeTurn(run, first));
  return { outcome: end.outcome, output: end.message, session: conversationOf(run.task)?.session };
}

/** A command or an MCP call. One that asks for input is run again with the answer. */
async function toolStep(run: Run, step: StepOf<'run' | 'mcp'>): Promise<StepOutcome> {
  for (;;) {
    const at = run.progress.step as StepProgress;
    const key = `step:${run.task.attempts}:${run.progress.results.length}:${at.round}`;
    const outcome = await (step.kind === 'run' ? runCommand(run, step, key, at) : callTool(run, step, at));
    const request = inputRequest(outcome.output);
    if (!request) return outcome;

    const question = await askForInput(run, key, request);
    if (!question.answer || lapsedInto(question) === 'skip') return { ...outcome, outcome: 'skipped' };
    if (lapsedInto(question)) return { ...outcome, outcome: 'failed', output: `Nobody answered: ${question.text}` };
    await run.commit({
      step: { startedAfterMs: at.startedAfterMs, round: at.round + 1, answer: answerText(question) },
    });
    await run.untilDispatching();
  }
}

async function runCommand(
  run: Run,
  { command }: StepOf<'run'>,
  key: string,
  { answer }: StepProgress,
): Promise<StepOutcome> {
  const env = { DROVER_RESULTS: await writeResults(run), ...(answer !== undefined && { DROVER_ANSWER: answer }) };
  const { ok, exit, ending, output, session } = await run.command({ key, kind: 'run', command, cwd: run.folder, env });
  if (exit.cause === 'deadline') throw timedOut(run.task.spec.timeoutMs ?? 0);
  const cutShort = exit.cause !== 'exited' || !!exit.signal;
  return {
    outcome: ok ? 'completed' : 'failed',
    output: paragraphs(output, cutShort && `The command ${ending}. It was not run again.`),
    exitCode: cutShort ? undefined : exit.code,
    session,
  };
}

async function callTool(run: Run, { server: name, tool, args }: StepOf<'mcp'>, at: StepProgress): Promise<StepOutcome> {
  const { environments, callMcpTool } = run.parts;
  if (at.output !== undefined) return { outcome: 'completed', output: at.output };
  if (at.called)
    return { outcome: 'failed', output: 'The call was interrupted when Drover stopped. It was not made again.' };
  const server = (await environments.stored(run.id)).mcpServers[name];
  if (!server) return { outcome: 'failed', output: `There is no MCP server "${name}" in .drover/config.yaml.` };

  const env = await environments.of(run.task);
  await run.commit({ step: { ...at, called: true } });
  const { ok, output } = await callMcpTool({ server, tool, args, cwd: run.folder, env, answer: at.answer }, run.signal);
  if (inputRequest(output)) await run.commit({ step: { ...at, output: environments.mask(run.id, output) } });
  return { outcome: ok ? 'completed' : 'failed', output };
}
