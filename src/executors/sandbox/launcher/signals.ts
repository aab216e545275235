/**
 * The command shares its terminal and its process group with the launcher, so it gets these itself and decides what they
 * mean. SIGUSR1 would start Node's debugger.
 */
export const COMMANDS_SIGNALS = ['SIGINT', 'SIGQUIT', 'SIGTERM', 'SIGUSR1', 'SIGUSR2'] as const;

export function leaveSignalsToCommand(): void {
  for (const signal of COMMANDS_SIGNALS) process.on(signal, () => undefined);
}
