import type { Calls } from '@contract/channels'
import type { Input } from '@contract/protocol'
import { call } from '../../api/connection'
import { SaveButton } from '../export/SaveButton'

export function SaveRejected({ source }: { source: Input<Calls['datasets.saveRejected']> }) {
  return (
    <SaveButton
      label="Save them as CSV"
      save={(destination) => call('datasets.saveRejected', { ...source, ...destination })}
    />
  )
}
