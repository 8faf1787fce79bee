import './shell.css'
import { route } from '../../api/route'
import { useStore } from '../../api/store'
import { ComparePage } from '../compare/ComparePage'
import { DatasetPage } from '../dataset/DatasetPage'
import { ModelsPage } from '../models/ModelsPage'
import { RunPage } from '../run/RunPage'
import { RunsPage } from '../runs/RunsPage'
import { Wizard } from '../wizard/Wizard'
import { ConnectionBanner } from './ConnectionBanner'
import { DropTarget } from './DropTarget'
import { ErrorBoundary } from './ErrorBoundary'
import { ServerPicker } from './ServerPicker'
import { Sidebar } from './Sidebar'

export function Shell() {
  const [name, run, tab, step] = useStore(route)
  const screen = name === 'runs' || name === 'models' || name === 'compare' ? name : 'wizard'
  return (
    <div className="shell">
      <Sidebar screen={screen} openRun={run} />
      <div className="content">
        <ConnectionBanner />
        {/* The key gives each screen a fresh scroll position, and clears a caught error. */}
        <main key={`${screen}/${run}`}>
          <ErrorBoundary>
            {screen === 'wizard' && (name === 'data' ? <DatasetPage id={run} /> : <Wizard />)}
            {screen === 'compare' && <ComparePage />}
            {screen === 'models' && <ModelsPage />}
            {screen === 'runs' && (run ? <RunPage id={run} tab={tab} step={step} /> : <RunsPage />)}
          </ErrorBoundary>
        </main>
      </div>
      <DropTarget />
      <ServerPicker />
    </div>
  )
}
