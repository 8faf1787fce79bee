import './shell.css'
import './menu'
import type { ReactNode } from 'react'
import { route } from '../../api/route'
import { useStore } from '../../api/store'
import { ComparePage } from '../compare/ComparePage'
import { DatasetPage } from '../dataset/DatasetPage'
import { DatasetsPage } from '../dataset/DatasetsPage'
import { ModelsPage } from '../models/ModelsPage'
import { OverlayPage } from '../overlay/OverlayPage'
import { RepeatPage } from '../run/Repeat'
import { RunPage } from '../run/RunPage'
import { RunsPage } from '../runs/RunsPage'
import { SettingsPage } from '../settings/SettingsPage'
import { Wizard } from '../wizard/Wizard'
import { ConnectionBanner } from './ConnectionBanner'
import { DropTarget } from './DropTarget'
import { ErrorBoundary } from './ErrorBoundary'
import { ServerPicker } from './ServerPicker'
import { Sidebar } from './Sidebar'

/** Maps a route to the sidebar entry to highlight and the page to render. */
function screenAt([name, id, tab, step]: string[]): [string, ReactNode] {
  switch (name) {
    case 'runs':
      return [name, id ? <RunPage {...{ id, tab, step }} /> : <RunsPage />]
    case 'overlay':
      return ['runs', <OverlayPage ids={[...new Set((id ?? '').split(','))]} />]
    case 'repeat':
      return ['runs', <RepeatPage id={id ?? ''} />]
    case 'datasets':
      return [name, <DatasetsPage />]
    case 'data':
      return ['datasets', <DatasetPage id={id} />]
    case 'compare':
      return [name, <ComparePage />]
    case 'models':
      return [name, <ModelsPage />]
    case 'settings':
      return [name, <SettingsPage />]
    default:
      return ['wizard', <Wizard />]
  }
}

export function Shell() {
  const address = useStore(route)
  const [name, run] = address
  const [screen, page] = screenAt(address)
  return (
    <div className="shell">
      <Sidebar screen={screen} openRun={run} />
      <div className="content">
        <ConnectionBanner />
        {/* The key gives each screen a fresh scroll position, and clears a caught error. */}
        <main key={`${screen === 'runs' ? name : screen}/${run}`}>
          <ErrorBoundary>{page}</ErrorBoundary>
        </main>
      </div>
      <DropTarget />
      <ServerPicker />
    </div>
  )
}
