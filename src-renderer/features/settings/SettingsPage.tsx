import type { Preferences } from '@contract/preferences'
import { useQuery } from '@tanstack/react-query'
import { settingsQuery } from '../../api/queries'
import { Loaded, PageHeader } from '../../components/Page'
import { CleanUp } from './CleanUp'
import { Exports } from './Exports'
import { HubToken } from './HubToken'
import { Storage } from './Storage'

export function SettingsPage() {
  return (
    <div className="page">
      <PageHeader title="Settings" />
      <Loaded query={useQuery(settingsQuery)}>
        {(settings: Preferences) => (
          <>
            <Storage {...settings} />
            <CleanUp clutter={settings.clutter} />
            <HubToken storedIn={settings.token} />
            <Exports />
          </>
        )}
      </Loaded>
    </div>
  )
}
