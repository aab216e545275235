/** Callers that ask for the same key while its work is under way share one outcome. */
export function shared<Result>(
  underWay: Map<string, Promise<Result>>,
  key: string,
  work: () => Promise<Result>,
): Promise<Result> {
  const outcome = underWay.get(key) ?? work().finally(() => underWay.delete(key));
  underWay.set(key, outcome);
  return outcome;
}
