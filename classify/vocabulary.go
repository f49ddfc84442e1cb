package classify

import "github.com/chronoguard/chronoguard/internal/lang/words"

// Verbs. Those that are also nouns (get_workflow_run) count only in a verb's place.
var (
	destroyVerbs = words.NewSet(`delete del remove rm rmdir rmi destroy erase wipe purge truncate uninstall teardown terminate kill
		revoke prune shred nuke obliterate expunge deprovision decommission deregister discard evict forget unlink
		hdel xdel lrem srem zrem lpop rpop spop blpop brpop zpopmin zpopmax ltrim xtrim getdel flushall flushdb`)
	destroyOrNoun = words.NewSet(`drop clear reset cancel flush pop trash empty void cleanup clean abort dispose burn liquidate`)

	changeVerbs = words.NewSet(`create add insert upsert put modify replace rename append prepend send submit attach detach
		assign enable disable toggle approve reject dismiss activate deactivate overwrite mkdir register subscribe
		increment decrement incr decr incrby decrby hset hmset hincrby mset setex setnx getset getex lpush rpush lset linsert
		sadd zadd xadd xack psubscribe xreadgroup acknowledge consume dequeue enqueue reprioritize reorder rotate`)
	changeOrNoun = words.NewSet(`set write update edit save store execute exec run begin start stop restart pause resume move copy cp mv
		merge push pull commit checkout rebase revert restore rollback apply patch post publish deploy install upgrade upload
		download import export sync trigger invoke call launch mark close open lock block ban mute kick invite share
		grant follow star pin like vote react reply comment fork clone archive transfer pay charge refund capture buy sell
		place book reserve schedule click type press fill select drag hover scroll navigate tap swipe resize scale configure
		change make new generate build init initialize provision migrate link tag label complete finalize finish confirm accept
		decline transition manage handle process record track notify email forward login logout authorize authenticate
		switch use load ingest index expire ack claim acquire release renew refresh retry rerun reboot shutdown suspend
		join leave format fix repair play turn emit dispatch broadcast sign mint swap stake withdraw deposit trade bind mount
		duplicate draft compose remember memorize persist backup promote demote drain cordon taint annotate flag snooze
		eval evaluate perform do spawn touch stash stage squash split sort bump adjust allocate seed vacuum compact optimize
		encrypt decrypt gzip zip compress tweet escalate setup connect disconnect request submit mutate mutation alter
		warm prewarm prime populate hydrate backfill invalidate enroll enrol onboard offboard curate tune train
		quarantine retire deprecate supersede extend shrink trim recompute recalculate abandon adopt amend award disarm enforce`)

	readVerbs = words.NewSet(`get list ls search find read describe show view fetch retrieve lookup query count inspect
		check validate verify explain compare diff grep glob cat head tail peek preview browse discover estimate
		calculate compute summarize suggest recommend simulate ping echo wait exists has is can ask analyze analyse
		troubleshoot diagnose enumerate locate geocode scrape scan extract resolve convert translate parse
		hget hgetall hmget hexists hkeys hvals hlen mget llen lrange lindex smembers sismember scard zrange zscore zcard zrank
		xrange xrevrange xlen strlen ttl dbsize`)
	// A read verb that is also a thing, as in list_push or view_update.
	alsoNouns = words.NewSet("list search view query count check scan preview diff")
	// Verbs that some servers use for writes. They are reads only if no argument carries content.
	weakReads = words.NewSet("check verify ask suggest scan extract resolve convert translate analyze analyse estimate compute")
	readNouns = words.NewSet(`status info information details detail stats statistics summary history logs log metrics schema
		tree top size usage health version help docs documentation overview metadata indexes events messages replies
		screenshot forecast blame balance capabilities dependencies diagnostics definition references requests unreads`)

	// After a read verb that is also a thing, these make one name with it, as in search_index.
	compoundEnds = words.NewSet("index cache")
	// These end as verbs do, but start the names of reads such as candidate_search.
	thingsLikeVerbs = words.NewSet("enterprise template candidate certificate affiliate corporate exercise franchise log")

	thingsListed = words.NewSet("run merge pull request commit release tag label comment build deploy index post draft backup call email trigger schedule process record link")
	makers       = words.NewSet("create add set update enable disable")
	falseFriends = words.NewSet("report request resort detag record release design reply recall remark default spotify shopify netlify apify")
	conjunctions = words.NewSet("and or then")
	prepositions = words.NewSet("to as from into onto with")
	groups       = words.NewSet("group team project list playlist collection channel role sprint board cart queue favorites watchlist organization org")
	links        = words.NewSet("label labels tag tags watcher watchers assignee assignees reviewer reviewers sub star follower link")
)

// Argument names, as squash writes them.
var (
	// Only a write needs a safety catch.
	guardArguments = words.NewSet("dryrun confirm confirmed confirmation overwrite idempotencykey commitmessage")
	// Content for the server to keep, or the handle of something to settle.
	payloadArguments = words.NewSet(`content contents body value values data message comment note text status state payload
		resolution threadid commentid issueid incidentid alertid conversationid discussionid ticketid leadid otp code token
		outputpath outputfile destination entry event prompt instruction instructions`)
	// The part of those that no search or listing takes.
	contentArguments = words.NewSet("content contents body payload items entries records rows documents note comment")
	// When given, these make even a read leave something behind.
	outputArguments = words.NewSet(`save savefile savepath saveto saveas savetofile outputpath outputfile outfile outputdir
		downloadpath destinationtable destinationpath writeto markasread markread markseen createifmissing createifnotexists
		autofix fix persist`)
	removeArguments = words.NewSet("delete remove purge deleteafter deleteafterread")
	actionArguments = words.NewSet("action method operation op verb httpmethod subcommand runaction actiontype operationtype")
)
