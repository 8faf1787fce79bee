import { methods } from '@contract/methods'
import type { Run } from '@contract/run'
import { ChevronRight } from 'lucide-react'
import { links } from '../api/route'
import { formatDateTime } from './format'

/** A list of runs by name, each of which leads to its page. */
export function RunLinks({ runs }: { runs: Run[] }) {
  return (
    <ul className="list run-links" aria-label="Runs">
      {runs.map(({ run, name, recipe, created_at }) => (
        <li key={run}>
          <a className="item" href={links.run(run)}>
            <span className="grow lines">
              <span className="strong clip">{name}</span>
              <span className="muted small clip">
                {methods[recipe.method].label} · {formatDateTime(created_at)}
              </span>
            </span>
            <ChevronRight />
          </a>
        </li>
      ))}
    </ul>
  )
}
