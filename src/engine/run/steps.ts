import { paragraphs, tail } from '../../base/text';
import { answerText, lapsedInto } from '../../core/question/answers';
import { inputRequest } from '../../core/question/need-input';
import { usesAgent } from '../../core/scheduling/occupancy';
import { runningMs, type Assignment, type StepProgress } from '../../core/task/progress';
import type { Step } from '../../core/task/spec';
import { conversationOf, type Task } from '../../core/task/task';
import { stepName, stepPrompt } from '../../core/turn/prompts';
import type { Agents } from '../ports/agents';
import type { Respawn } from '../respawn/respawn';
import { MAX_PLACES, type Commands } from '../sessions/commands';
import type { Places } from '../sessions/places';
import { merged } from '../state/change';
import { timedOut, type Run } from '../state/run';
import type { State } from '../state/state';
import { stepEnded, writeResults, type StepOutcome } from '../turn/results';
import type { Turns } from '../turn/turns';
import type { Workspaces } from '../workspace/workspaces';

type StepOf<Kind extends Step['kind']> = Extract<Step, { kind: Kind }>;

/** With `placeGone`, what it did was lost with its place. */
type Ran = StepOutcome & { readonly placeGone?: string };

/** Longer output goes in a file, and only its end in the task's row. */
const MAX_INLINE_CHARS = 2000;

interface Parts extends Pick<State, 'clock' | 'taskFiles' | 'environments' | 'settings'> {
  readonly agents: Agents;
  readonly places: Places;
  readonly commands: Commands;
  readonly workspaces: Workspaces;
  readonly turns: Turns;
  readonly respawn: Respawn;
}

/** The three kinds of step: a prompt, a command and an MCP call. */
export class Steps {
  constructor(private readonly parts: Parts) {}

  /** Runs the step at hand, or carries it on, and records its result. */
  async carryOut(run: Run, step: Step): Promise<void> {
    const { clock, workspaces } = this.parts;
    if (!run.progress.step) await this.#begin(run, step);
    const outcome = await (step.kind === 'prompt' ? this.#prompt(run, step) : this.#commandOrTool(run, step));
    const ended = await this.#shortened(run, outcome);
    if (step.kind !== 'prompt') await workspaces.checkpoint(run.id, `After ${stepName(step)}`);

    const { task } = run;
    const change = stepEnded(task, ended, ended.outcome === 'failed' && !task.spec.continueOnFailure, clock.now());
    const summary = usesAgent(task) ? {} : { task: { summary: ended.output } };
    await run.commit(change.task?.progress ?? {}, merged(change, summary));
  }

  async #begin(run: Run, step: Step): Promise<void> {
    await run.untilDispatching();
    const agent = step.kind === 'prompt' ? await this.#namedAgent(run.task, step) : undefined;
    const index = run.progress.results.length;
    const name = stepName(step);
    const startedAfterMs = runningMs(run.progress, this.parts.clock.now());
    await run.commit(
      { step: { startedAfterMs, round: 0, ownAgent: agent && run.task.agent } },
      {
        status: { state: 'running', phase: 'step' },
        task: agent && { agent },
        events: [{ type: 'step.started', step: index, kind: step.kind, name }],
        notes: run.task.spec.steps.length > 1 ? [{ kind: 'step', text: `Step ${index + 1} started: ${name}` }] : [],
      },
    );
  }

  async #namedAgent(task: Task, { agent, model }: StepOf<'prompt'>): Promise<Assignment | undefined> {
    if (agent === undefined && model === undefined) return undefined;
    const { agents, settings, environments } = this.parts;
    const own = task.agent;
    const name = agent ?? own.name;
    const account = await environments.accountOf(task, agents.get(name, settings()));
    return { name, account, model: model ?? (name === own.name ? own.model : undefined) };
  }

  async #prompt(run: Run, step: StepOf<'prompt'>): Promise<StepOutcome> {
    const { taskFiles, turns, respawn } = this.parts;
    const { results } = run.progress;
    const text = stepPrompt(run.task, step.text, results.length > 0 ? await writeResults(taskFiles, run) : undefined);
    const { spec } = run.task;
    const isLast = spec.steps.findLastIndex(({ kind }) => kind === 'prompt') === results.length;
    const end = await (isLast && (spec.respawn ?? run.task.respawn)
      ? respawn.drive(run, text)
      : turns.take(run, { key: `step:${results.length}`, input: { kind: 'prompt', text, opening: true } }));
    return { outcome: end.outcome, output: end.message, session: conversationOf(run.task)?.session };
  }

  /** One that asks for input is run again with the answer. */
  async #commandOrTool(run: Run, step: StepOf<'run' | 'mcp'>): Promise<StepOutcome> {
    for (;;) {
      const at = run.progress.step as StepProgress;
      const key = `step:${run.task.attempts}:${run.progress.results.length}:${at.round}`;
      const { placeGone, ...outcome }: Ran = await (step.kind === 'run'
        ? this.#command(run, step, key, at)
        : this.#tool(run, step, at));
      if (placeGone !== undefined && at.round < MAX_PLACES) {
        const text = `Running "${stepName(step)}" again from the last checkpoint, because ${placeGone}`;
        await run.commit({ step: { ...at, round: at.round + 1 } }, { notes: [{ kind: 'decision', text }] });
        continue;
      }
      const request = inputRequest(outcome.output);
      if (!request) return outcome;

      const question = await this.parts.turns.askForInput(run, key, request);
      if (!question.answer || lapsedInto(question) === 'skip') return { ...outcome, outcome: 'skipped' };
      if (lapsedInto(question)) return { ...outcome, outcome: 'failed', output: `Nobody answered: ${question.text}` };
      await run.commit({
        step: { startedAfterMs: at.startedAfterMs, round: at.round + 1, answer: answerText(question) },
      });
      await run.untilDispatching();
    }
  }

  async #command(run: Run, { command }: StepOf<'run'>, key: string, { answer }: StepProgress): Promise<Ran> {
    const { taskFiles, commands } = this.parts;
    const results = await writeResults(taskFiles, run);
    const env = { DROVER_RESULTS: results, ...(answer !== undefined && { DROVER_ANSWER: answer }) };
    const request = { key, kind: 'run', command, cwd: run.folder, env } as const;
    const { ok, exit, ending, output, session } = await commands.runFor(run, request);
    if (exit.cause === 'deadline') throw timedOut(run.task);
    const cutShort = exit.cause !== 'exited' || !!exit.signal;
    return {
      outcome: ok ? 'completed' : 'failed',
      output: paragraphs(output, cutShort && `The command ${ending}. It was not run again.`),
      exitCode: cutShort ? undefined : exit.code,
      session,
      placeGone: exit.placeGone,
    };
  }

  async #tool(run: Run, { server: name, tool, args }: StepOf<'mcp'>, at: StepProgress): Promise<StepOutcome> {
    const { environments, places } = this.parts;
    if (at.output !== undefined) return { outcome: 'completed', output: at.output };
    if (at.called)
      return { outcome: 'failed', output: 'The call was interrupted when Drover stopped. It was not made again.' };
    const server = (await environments.read(run.id)).mcpServers[name];
    if (!server) return { outcome: 'failed', output: `There is no MCP server "${name}" in .drover/config.yaml.` };

    const { ok, output: said } = await places.use(run.id, run.signal, async (place) => {
      const env = place.environment(await environments.of(run.task));
      await run.commit({ step: { ...at, called: true } });
      return place.callMcpTool({ server, tool, args, cwd: run.folder, env, answer: at.answer }, run.signal);
    });
    const output = environments.mask(run.id, said);
    if (inputRequest(output)) await run.commit({ step: { ...at, output } });
    return { outcome: ok ? 'completed' : 'failed', output };
  }

  async #shortened(run: Run, outcome: StepOutcome): Promise<StepOutcome> {
    const { taskFiles } = this.parts;
    const { output } = outcome;
    if (output.length <= MAX_INLINE_CHARS) return outcome;
    const outputFile = await taskFiles.writeShared(run.id, `step-${run.progress.results.length + 1}.txt`, output);
    return { ...outcome, output: tail(output, MAX_INLINE_CHARS), outputFile };
  }
}
