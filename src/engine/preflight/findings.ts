import type { QuestionView } from '../../core/question/question';
import type { PreflightFinding, PreflightProgress } from '../../core/report/preflight';

export type Reporter = Pick<Findings, 'doing' | 'asks' | 'found'>;

/** What one pre-flight has found so far, for its caller to watch. */
export class Findings {
  now: PreflightProgress = { serial: 0, doing: 'Reading the tasks', findings: [] };

  constructor(private readonly changed: () => void) {}

  readonly doing = (doing: string): void => this.#set({ doing });

  readonly asks = (question: QuestionView | undefined): void => {
    if (question?.id !== this.now.question?.id) this.#set({ question });
  };

  /** Several workspaces can meet the same thing. */
  readonly found = (finding: PreflightFinding): void => {
    const { findings } = this.now;
    if (!findings.some(({ subject, text }) => subject === finding.subject && text === finding.text))
      this.#set({ findings: [...findings, finding] });
  };

  /** The same, for what is found on an executor. */
  on(executor: string): Reporter {
    const { doing, asks, found } = this;
    return { doing, asks, found: (finding) => found({ ...finding, subject: `${finding.subject} on ${executor}` }) };
  }

  #set(change: Partial<PreflightProgress>): void {
    this.now = { ...this.now, ...change, serial: this.now.serial + 1 };
    this.changed();
  }
}
