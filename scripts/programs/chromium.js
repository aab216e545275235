import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fromDebian, installOnce, onPath, run } from './sources.js';

const ADVICE =
  'Install it and a font (`sudo apt-get install chromium fonts-dejavu-core` on Debian), ' +
  'or run `npx playwright-core install --with-deps chromium`, then try again.';

/** Runs the unpacked browser with the libraries and fonts that were unpacked beside it. */
const LAUNCHER = `#!/bin/sh
here=$(dirname "$0")
for folder in "$here"/lib/*-linux-* "$here"/usr/lib/*-linux-* "$here"/usr/lib/*-linux-*/pulseaudio; do
  LD_LIBRARY_PATH="$folder\${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
done
export LD_LIBRARY_PATH FONTCONFIG_FILE="$here/fonts.conf"
exec "$here/usr/lib/chromium/chromium-headless-shell" "$@"
`;

const FONTS = `<fontconfig>
  <dir prefix="relative">usr/share/fonts</dir>
  <cachedir prefix="xdg">fontconfig</cachedir>
  <alias><family>monospace</family><prefer><family>DejaVu Sans Mono</family></prefer></alias>
  <alias><family>sans-serif</family><prefer><family>DejaVu Sans</family></prefer></alias>
  <match><edit name="family" mode="append_last"><string>DejaVu Sans</string></edit></match>
</fontconfig>
`;

const debian = {
  name: 'debian',
  command: (folder) => join(folder, 'chromium'),
  async install(folder) {
    await fromDebian(folder, 'chromium-headless-shell', 'chromium-common', 'fonts-dejavu-core');
    writeFileSync(join(folder, 'fonts.conf'), FONTS);
    writeFileSync(debian.command(folder), LAUNCHER, { mode: 0o755 });
    await run(debian.command(folder), ['--version']);
  },
};

/** A browser with no font starts, but draws no text. */
const hasFonts = () =>
  process.platform !== 'linux' ||
  (existsSync('/usr/share/fonts') &&
    readdirSync('/usr/share/fonts', { recursive: true }).some((name) => /\.(ttf|ttc|otf)$/.test(name)));

/** The path of a Chromium: from PATH, else Playwright's own, else Debian's, unpacked into .cache with a font. */
export async function findChromium() {
  const { chromium } = await import('playwright-core');
  const names = ['chromium-headless-shell', 'chromium', 'chromium-browser', 'google-chrome', 'microsoft-edge'];
  const found = onPath(...names, chromium.executablePath());
  return found && hasFonts() ? found : installOnce('chromium', [debian], ADVICE);
}
