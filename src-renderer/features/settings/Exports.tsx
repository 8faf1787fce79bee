import type { SavedExport } from '@contract/preferences'
import { useQuery } from '@tanstack/react-query'
import { Trash2 } from 'lucide-react'
import { useState } from 'react'
import { call } from '../../api/connection'
import { fileName } from '../../api/files'
import { queryClient, settingsQuery } from '../../api/queries'
import { IconButton } from '../../components/Button'
import { Confirm } from '../../components/Dialog'
import { formatBytes, formatDateTime } from '../../components/format'
import { GetFile } from '../../components/GetFile'
import { Loaded, Section } from '../../components/Page'
import { forgetExport } from '../export/exporting'

async function remove({ name, path }: SavedExport): Promise<void> {
  await call('settings.removeExport', { name })
  forgetExport(path)
  await queryClient.invalidateQueries(settingsQuery)
}

export function Exports() {
  // The key is nested under that of the settings, so that the list and the space that it takes are refreshed together.
  const query = useQuery({ queryKey: ['settings', 'exports'], queryFn: () => call('settings.exports', {}) })
  const [asked, setAsked] = useState<SavedExport | null>(null)
  return (
    <Section title="Exports">
      <Loaded query={query}>
        {({ exports }) =>
          exports.length === 0 ? (
            <p className="card muted">
              The models, forecasts and recipes that you save in the storage folder are listed here.
            </p>
          ) : (
            <ul className="list" aria-label="Exports">
              {exports.map((each) => (
                <li key={each.name} className="item">
                  <span className="grow lines">
                    <span className="strong clip" title={each.path}>
                      {each.name}
                    </span>
                    <span className="muted small figures">
                      {formatBytes(each.bytes)} · {formatDateTime(each.saved_at)}
                    </span>
                  </span>
                  <GetFile path={each.path} name={each.name} />
                  <IconButton label={`Delete ${each.name}`} icon={Trash2} onClick={() => setAsked(each)} />
                </li>
              ))}
            </ul>
          )
        }
      </Loaded>
      {asked && (
        <Confirm title="Delete this export?" verb="Delete" action={() => remove(asked)} onClose={() => setAsked(null)}>
          {new Intl.ListFormat('en-GB').format([asked.path, ...asked.companions].map(fileName))} will be gone for good,
          which frees {formatBytes(asked.bytes)}. The run stays.
        </Confirm>
      )}
    </Section>
  )
}
