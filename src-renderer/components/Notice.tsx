import { type Failure, toFailure } from '@contract/errors'
import { screenFailure, screenText } from '@contract/screen-text'
import { useQuery } from '@tanstack/react-query'
import { CircleAlert, CircleCheck, Info, TriangleAlert } from 'lucide-react'
import type { ReactNode } from 'react'
import { runsQuery } from '../api/queries'
import { links } from '../api/route'
import { Button } from './Button'

const icons = { info: Info, success: CircleCheck, warning: TriangleAlert, error: CircleAlert }

/** A run's id, unless it is part of a path or a file's name. */
const RUN_ID = /(?<![\w/\\-])(run-[\da-f]{10})(?![\w/\\-]|\.\w)/

/** The services name a run by its id, which the app shows only under Details. This shows its name, as a link. */
function RunLink({ id }: { id: string }) {
  const name = useQuery(runsQuery).data?.find(({ run }) => run === id)?.name
  return name === undefined ? (
    id
  ) : (
    <a className="link" href={links.run(id)}>
      {name}
    </a>
  )
}

const withLinks = (text: string) =>
  text.split(RUN_ID).map((part, index) => (index % 2 ? <RunLink key={index} id={part} /> : part))

const withCode = (text: string) =>
  text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? <code key={index}>{part}</code> : withLinks(part)))

/** Shows text from the services in the app's own words. What is still in backticks after that is set as code. */
export function Prose({ text }: { text: string }) {
  return withCode(screenText(text))
}

interface NoticeProps {
  tone: keyof typeof icons
  title: string
  detail?: string
  /** Action buttons, shown beside the text. */
  children?: ReactNode
}

function Box({ tone, title, detail, children }: NoticeProps) {
  const Icon = icons[tone]
  return (
    <div className={`notice ${tone}`} role={tone === 'error' ? 'alert' : 'status'}>
      <Icon />
      <div className="grow">
        <p className={detail ? 'strong' : undefined}>{withCode(title)}</p>
        {detail && <p className="muted">{withCode(detail)}</p>}
      </div>
      {children && <div className="row wrap">{children}</div>}
    </div>
  )
}

export function Notice({ title, detail, ...rest }: NoticeProps) {
  return <Box {...rest} title={screenText(title)} detail={detail && screenText(detail)} />
}

interface FailureNoticeProps {
  failure: Failure | Error
  onRetry?: () => unknown
  children?: ReactNode
}

/** Shows a failure's message and its hint about what to do next. */
export function FailureNotice({ failure, onRetry, children }: FailureNoticeProps) {
  const { message, hint } = screenFailure(failure instanceof Error ? toFailure(failure) : failure)
  const actions = (onRetry || children) && (
    <>
      {onRetry && <Button onClick={() => void onRetry()}>Try again</Button>}
      {children}
    </>
  )
  return (
    <Box tone="error" title={message} detail={hint}>
      {actions}
    </Box>
  )
}
