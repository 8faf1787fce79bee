import type { PickerKind } from '@contract/hosts'
import { Role } from '@contract/roles'
import { File, FolderOpen } from 'lucide-react'
import { Switch } from 'radix-ui'
import { choosePath } from '../../api/files'
import { IconButton } from '../../components/Button'
import { Checkboxes } from '../../components/Checkboxes'
import { Prose } from '../../components/Notice'
import { MetricOptions, MetricsChooser } from './MetricsChooser'
import { RoleOptions } from './RoleOptions'
import type { Setting } from './settings'

interface SettingRowProps {
  setting: Setting
  /** The text that the user entered, or undefined if they have not changed the setting. */
  typed: string | undefined
  error: string | undefined
  /** The form's list of metrics, whose modules a setting that names one metric also offers. */
  metrics: string[]
  onChange: (text: string) => void
}

const pickers: Partial<Record<Setting['key'], PickerKind>> = { adapter: 'adapter', schema: 'config' }

export function SettingRow({ setting, typed, error, metrics, onChange }: SettingRowProps) {
  const { key, title, description, kind, choices, initial } = setting
  const control = {
    id: `setting-${key}`,
    className: 'input figures',
    value: typed ?? initial,
    onChange: ({ target }: { target: { value: string } }) => onChange(target.value),
    'aria-describedby': `help-${key}`,
    'aria-invalid': error !== undefined,
  }
  const isList = kind === 'checkboxes' || (kind === 'metrics' && control.value !== '')
  const browse = async (wanted: PickerKind) => onChange((await choosePath(wanted)) ?? control.value)

  return (
    <div className="setting">
      <div className="grow lines">
        <label className="strong" htmlFor={control.id} title={`Recipe key: ${key}`}>
          {title}
        </label>
        <span id={`help-${key}`} className={error ? 'invalid small' : 'muted small'} aria-live="polite">
          {error ?? <Prose text={description} />}
        </span>
      </div>
      <div
        className={
          kind === 'prose'
            ? 'control wide'
            : isList
              ? 'control wide row wrap'
              : kind === 'file' || kind === 'role'
                ? 'control wide row'
                : 'control row'
        }
      >
        {kind === 'metrics' ? (
          <MetricsChooser
            id={control.id}
            describedBy={control['aria-describedby']}
            text={control.value}
            onChange={onChange}
          />
        ) : kind === 'metric' ? (
          <select {...control}>
            <MetricOptions chosen={control.value} listed={metrics} />
          </select>
        ) : kind === 'role' ? (
          <select {...control}>
            <RoleOptions role={Role.parse(key)} chosen={control.value} />
          </select>
        ) : kind === 'switch' ? (
          <Switch.Root
            id={control.id}
            className="switch"
            aria-describedby={control['aria-describedby']}
            checked={control.value === 'true'}
            onCheckedChange={(on) => onChange(String(on))}
          >
            <Switch.Thumb />
          </Switch.Root>
        ) : kind === 'checkboxes' ? (
          <Checkboxes
            all={choices}
            chosen={control.value.split(',')}
            minChosen={1}
            label={String}
            onChange={(chosen) => onChange(chosen.join())}
          />
        ) : kind === 'prose' ? (
          <textarea {...control} rows={2} placeholder="None" />
        ) : kind === 'choice' ? (
          <select {...control}>
            {choices.map((choice) => (
              <option key={choice}>{choice}</option>
            ))}
          </select>
        ) : (
          <input
            {...control}
            placeholder={initial || (setting.placeholder ?? 'Not set')}
            autoComplete="off"
            spellCheck={false}
          />
        )}
        {kind === 'file' && (
          <IconButton
            label="Choose a file"
            variant="plain"
            icon={File}
            onClick={() => void browse(pickers[key] ?? 'data')}
          />
        )}
        {key === 'eval_data' && (
          <IconButton
            label="Choose a folder"
            variant="plain"
            icon={FolderOpen}
            onClick={() => void browse('datasets')}
          />
        )}
      </div>
    </div>
  )
}
