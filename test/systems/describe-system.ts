/**
 * `describe`, for a suite that not every machine can run. `needs` says what it takes, and `probe` throws where that is
 * lacking. The suite is then one skipped test that gives the reason, and the runner decides whether a skip fails.
 */
export function describeSystem(title, { needs, probe }, suite) {
  try {
    probe();
  } catch (error) {
    const [cause] = (String(error.stderr ?? '').trim() || error.message).split('\n');
    return describe(title, () =>
      it(`${title}: needs ${needs} (${cause})`, function () {
        this.skip();
      }),
    );
  }
  describe(title, suite);
}
