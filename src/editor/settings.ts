import { isDeepStrictEqual } from 'node:util';
import * as vscode from 'vscode';
import type { Api } from '../api/api';
import { messageOf } from '../base/errors';
import { coalesce } from '../base/lanes';
import { settingsSchema } from '../core/settings';
import { notify, showSettings } from './commands/dialogs';

/** The settings that the engine never sees. */
interface EditorSettings {
  readonly notifications: 'all' | 'needsYou' | 'off';
  readonly revealQuestions: boolean;
  readonly serveAfterClose: boolean;
}

export const editorSetting = <Key extends keyof EditorSettings>(key: Key): EditorSettings[Key] | undefined =>
  vscode.workspace.getConfiguration('drover').get(key);

const PUSHED_KEYS = 'pushedSettings';

/**
 * Keeps the engine's settings in step with the user's. Only keys that are set in the editor, or that were, are sent:
 * the others may have been set with `drover config`. Resolves after the first push.
 */
export async function followSettings(api: Api, context: vscode.ExtensionContext): Promise<void> {
  const push = coalesce(async () => {
    if (!vscode.workspace.isTrusted) return;
    // Each `inspect` takes the editor a millisecond or two, so one is made for the whole section.
    const chosen = vscode.workspace.getConfiguration().inspect<Record<string, unknown>>('drover')?.globalValue;
    const before = context.globalState.get<string[]>(PUSHED_KEYS, []);
    const pushed = new Set(before);
    // One at a time, so that a mistake in one setting does not block the rest.
    for (const key of Object.keys(settingsSchema.shape)) {
      const value = chosen?.[key];
      if (value === undefined && !pushed.has(key)) continue;
      try {
        await api.configure({ settings: { [key]: value ?? null } });
        if (value === undefined) pushed.delete(key);
        else pushed.add(key);
      } catch (error) {
        void notify('Warning', `The setting drover.${key} was not applied. ${messageOf(error)}`, {
          'Open Setting': showSettings(`drover.${key}`),
        });
      }
    }
    if (!isDeepStrictEqual(before, [...pushed])) await context.globalState.update(PUSHED_KEYS, [...pushed]);
  });

  context.subscriptions.push(
    vscode.workspace.onDidGrantWorkspaceTrust(push),
    vscode.workspace.onDidChangeConfiguration(async (change) => {
      if (change.affectsConfiguration('drover')) await push();
    }),
  );
  await push();
}
