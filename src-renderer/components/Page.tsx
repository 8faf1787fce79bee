import type { UseQueryResult } from '@tanstack/react-query'
import type { LucideIcon } from 'lucide-react'
import { type ReactNode, useEffect, useId, useRef } from 'react'
import { Spinner } from './Button'
import { FailureNotice } from './Notice'

interface PageHeaderProps {
  title: string
  lead?: ReactNode
  /** Action buttons, shown beside the title. */
  children?: ReactNode
}

/**
 * A screen's title. It takes focus when it appears, so that keyboard and screen reader users start at the top of a new
 * screen.
 */
export function PageHeader({ title, lead, children }: PageHeaderProps) {
  const heading = useRef<HTMLHeadingElement>(null)
  useEffect(() => {
    document.title = `${title} – Whetstone`
    heading.current!.focus({ preventScroll: true })
  }, [title])
  return (
    <header className="row spread wrap page-header">
      <h1 ref={heading} tabIndex={-1}>
        {title}
      </h1>
      {lead && <div className="muted lead">{lead}</div>}
      {children && <div className="row wrap">{children}</div>}
    </header>
  )
}

export function Section({ title, aside, children }: { title: string; aside?: ReactNode; children: ReactNode }) {
  const id = useId()
  return (
    <section className="stack snug" aria-labelledby={id}>
      <div className="row spread">
        <h2 id={id}>{title}</h2>
        {aside}
      </div>
      {children}
    </section>
  )
}

interface EmptyProps {
  icon: LucideIcon
  title: string
  text: string
  children?: ReactNode
}

/** The empty state of a screen or a panel. */
export function Empty({ icon: Icon, title, text, children }: EmptyProps) {
  return (
    <div className="empty">
      <span className="emblem">
        <Icon />
      </span>
      <h2>{title}</h2>
      <p className="muted">{text}</p>
      {children && <div className="row wrap">{children}</div>}
    </div>
  )
}

/** Renders a query's data once it is available. Until then, shows the query's error or a spinner. */
export function Loaded<Data>({
  query,
  children,
}: {
  query: UseQueryResult<Data>
  children: (data: Data) => ReactNode
}) {
  if (query.data !== undefined) return children(query.data)
  if (query.error) return <FailureNotice failure={query.error} onRetry={query.refetch} />
  return (
    <div className="loading" role="status" aria-label="Loading">
      <Spinner />
    </div>
  )
}

/** Labels and their values, in two columns. A row without a value is left out. */
export function Facts({ rows }: { rows: [label: ReactNode, value: ReactNode][] }) {
  return (
    <dl className="facts">
      {rows.map(
        ([label, value], index) =>
          value != null && (
            <div key={index}>
              <dt>{label}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  )
}

/** One headline number with its label, for use inside `<dl className="figure-row">`. */
export function Figure({ label, value, note }: { label: ReactNode; value: ReactNode; note?: ReactNode }) {
  return (
    <div className="figure">
      <dt>{label}</dt>
      <dd className="value">{value}</dd>
      <dd className="muted small">{note}</dd>
    </div>
  )
}
