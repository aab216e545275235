import { count } from '../../base/text';
import type { DiffSize } from '../../core/review/review';

export const Icon = ({ name }: { name: string }) => <span class={`codicon codicon-${name}`} aria-hidden="true" />;

interface ButtonProps {
  readonly label: string;
  readonly icon?: string;
  /** A `tool` shows only its icon. */
  readonly look?: 'primary' | 'secondary' | 'tool';
  /** What it acts on, for a screen reader, where many buttons have the same label. */
  readonly subject?: string;
  readonly disabled?: boolean;
  readonly onClick: () => void;
}

export const Button = ({ label, icon, look = 'secondary', subject, disabled, onClick }: ButtonProps) => (
  <button
    type="button"
    class={`button ${look}`}
    title={look === 'tool' ? label : undefined}
    aria-label={subject ? `${label}: ${subject}` : label}
    disabled={disabled}
    onClick={onClick}
  >
    {icon && <Icon name={icon} />}
    {look !== 'tool' && label}
  </button>
);

export const Diff = ({ size: { files, added, removed } }: { size: DiffSize }) => (
  <span class="diff">
    {count(files, 'file')} <span class="added">+{added}</span> <span class="removed">−{removed}</span>
  </span>
);

export const Problem = ({ text, onDismiss }: { text: string; onDismiss: () => void }) => (
  <div class="problem" role="alert">
    <Icon name="error" />
    <p>{text}</p>
    <Button label="Dismiss" icon="close" look="tool" onClick={onDismiss} />
  </div>
);
