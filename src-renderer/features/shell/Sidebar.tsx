import { isActive } from '@contract/run'
import { useQuery } from '@tanstack/react-query'
import { Box, ChartLine, Columns2, Plus, Settings, Table2 } from 'lucide-react'
import logo from '../../../resources/icons/icon.svg'
import { runsQuery } from '../../api/queries'
import { links } from '../../api/route'
import { Bar } from '../../components/Progress'
import { fractionDone } from '../runs/Status'
import { DiagnosticsButton } from './DiagnosticsButton'

const screens = [
  { screen: 'wizard', label: 'New fine-tune', Icon: Plus },
  { screen: 'runs', label: 'Runs', Icon: ChartLine },
  { screen: 'compare', label: 'Compare', Icon: Columns2 },
  { screen: 'datasets', label: 'Datasets', Icon: Table2 },
  { screen: 'models', label: 'Models', Icon: Box },
  { screen: 'settings', label: 'Settings', Icon: Settings },
] as const

export function Sidebar({ screen, openRun }: { screen: string; openRun: string | undefined }) {
  const active = useQuery(runsQuery).data?.filter(({ status }) => isActive(status)) ?? []
  return (
    <aside className="sidebar">
      <div className="brand">
        <img src={logo} alt="" width={24} height={24} />
        <span className="label">Whetstone</span>
      </div>
      <nav aria-label="Screens" className="stack tighter">
        {screens.map(({ screen: name, label, Icon }) => (
          <a
            key={name}
            className="entry"
            href={links[name]}
            title={label}
            aria-current={name === screen ? 'page' : undefined}
          >
            <Icon />
            <span className="label">{label}</span>
          </a>
        ))}
      </nav>
      <div className="grow active-runs">
        {active.length > 0 && (
          <nav aria-label="In progress" className="stack tighter">
            <span className="label caption muted small">In progress</span>
            {active.map((run) => (
              <a
                key={run.run}
                className="entry"
                href={links.run(run.run)}
                title={run.name}
                aria-current={run.run === openRun}
              >
                <div className="stack tight grow">
                  <span className="label clip">{run.name}</span>
                  <Bar label={`Progress of ${run.name}`} fraction={run.status === 'queued' ? 0 : fractionDone(run)} />
                </div>
              </a>
            ))}
          </nav>
        )}
      </div>
      <DiagnosticsButton />
    </aside>
  )
}
