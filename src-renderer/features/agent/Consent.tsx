import type { McpReview, Recipients } from '@contract/agent'
import { isAddress } from '@contract/mcp'
import { judgeOfReplies } from '@contract/scoring-recipe'
import { queryOptions, useMutation, useQuery } from '@tanstack/react-query'
import { call } from '../../api/connection'
import { queryClient } from '../../api/queries'
import { Button } from '../../components/Button'
import { FailureNotice } from '../../components/Notice'
import { Section } from '../../components/Page'

type Asked = Recipients & { path?: string }

export const reviewQuery = (asked: Asked) =>
  queryOptions({ queryKey: ['mcp review', asked], queryFn: () => call('mcp.review', asked) })

interface ConsentListProps {
  asked: Asked
  review: McpReview
  /** What to consider before agreeing, and the label of the button that agrees. */
  caution: string
  verb: string
  onAgreed?: (() => void) | undefined
}

/** Lists what would be started or contacted, with a button to agree to it until the user has. */
export function ConsentList({ asked, review: { servers, approved }, caution, verb, onAgreed }: ConsentListProps) {
  const agreeing = useMutation({
    async mutationFn() {
      const reviewed = await call('mcp.review', { ...asked, approve: servers })
      await queryClient.invalidateQueries({ queryKey: ['mcp review'] })
      if (reviewed.approved) onAgreed?.()
    },
  })
  return (
    <div className="list">
      {servers.map(({ name, starts, folder, receives }, index) => (
        <div key={index} className="item">
          <span className="strong">{name}</span>
          <span className="grow lines">
            <code>{starts}</code>
            {folder && <span className="muted small">in {folder}</span>}
            {receives && <span className="muted small">It is sent {receives}.</span>}
          </span>
        </div>
      ))}
      {!approved && (
        <div className="item">
          <span className="grow muted">{caution}</span>
          <Button variant="primary" busy={agreeing.isPending} onClick={() => agreeing.mutate()}>
            {verb}
          </Button>
        </div>
      )}
      {agreeing.error && <FailureNotice failure={agreeing.error} />}
    </div>
  )
}

/** Asks before data is sent to a judge's or an author's address. Renders nothing once the user has agreed. */
export function AddressConsent({ asked, verb, onAgreed }: Pick<ConsentListProps, 'asked' | 'verb' | 'onAgreed'>) {
  const review = useQuery(reviewQuery(asked)).data
  if (!review || review.approved) return null
  const caution = 'Nothing has been sent to this address yet. Go on only if you trust it with your data.'
  return (
    <Section title="What will be started or contacted">
      <ConsentList {...{ asked, review, caution, verb, onAgreed }} />
    </Section>
  )
}

/** Asks for consent to a recipe's judge, if that is at an address. */
export function JudgeConsent({ recipe }: { recipe: Record<string, unknown> }) {
  const { environment, mcp_config, judge } = recipe
  if (environment !== 'mcp' && isAddress(judge) && judgeOfReplies(recipe))
    return <AddressConsent asked={{ judge }} verb="Agree" />
  if (environment !== 'mcp' || typeof mcp_config !== 'string' || !isAddress(judge)) return null
  return <AddressConsent asked={{ path: mcp_config, judge }} verb="Agree" />
}
