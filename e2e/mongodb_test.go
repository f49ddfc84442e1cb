package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/chronoguard/chronoguard/internal/testenv"
)

// orders is one collection, which the test reaches with MongoDB's own driver.
type orders struct {
	*world
	server     []string
	collection *mongo.Collection
}

func newOrders(t *testing.T) orders {
	w := newWorld(t)
	needsNode22(t)
	server, address := npm(t, "mongodb-mcp-server"), testenv.StartMongoDB(t)
	w.env = append(w.env, "MDB_MCP_CONNECTION_STRING="+address, "MDB_MCP_TELEMETRY=disabled")
	driver := must(mongo.Connect(options.Client().ApplyURI(address)))
	t.Cleanup(func() { _ = driver.Disconnect(t.Context()) })
	return orders{w, server, driver.Database("shop").Collection("orders")}
}

// inOrders returns the arguments of a call on the collection. members are further ones, as JSON.
func inOrders(members ...string) string {
	return `{` + strings.Join(append(members, `"connectionId":"preconfigured","database":"shop","collection":"orders"`), ",") + `}`
}

func (o orders) insert(documents ...string) {
	var all []bson.D
	for _, text := range documents {
		var document bson.D
		check(bson.UnmarshalExtJSON([]byte(text), false, &document))
		all = append(all, document)
	}
	must(o.collection.InsertMany(o.Context(), all))
}

func (o orders) documents() (all []bson.Raw) {
	cursor := must(o.collection.Find(o.Context(), bson.D{}, options.Find().SetSort(bson.D{{Key: "_id", Value: 1}})))
	check(cursor.All(o.Context(), &all))
	return all
}

// dump shows every type, and the order of every field.
func (o orders) dump() string { return fmt.Sprint(o.documents()) }

const everyType = `{"_id":{"z":1,"a":2},"whole":5.0,"zero":{"$numberDouble":"-0.0"},"huge":1e300,"half":0.5,"nan":{"$numberDouble":"NaN"},
	"infinite":{"$numberDouble":"-Infinity"},"int":5,"long":{"$numberLong":"5"},"big":{"$numberLong":"9007199254740993"},
	"decimal":{"$numberDecimal":"1.10"},"date":{"$date":"2026-01-02T03:04:05.678Z"},"ancient":{"$date":{"$numberLong":"-99999999999999"}},
	"id":{"$oid":"0123456789abcdef01234567"},"bytes":{"$binary":{"base64":"AP8=","subType":"00"}},
	"uuid":{"$binary":{"base64":"c//SZESzTGmQ6OfR38A11A==","subType":"04"}},"tick":{"$timestamp":{"t":1,"i":2}},"least":{"$minKey":1},
	"none":null,"text":"$whole {\"$double\": é","deep":{"z":[[2.0,{"y":3.0,"a.b":{}}],[]],"a":true}}`

func TestMongoDBProfile(t *testing.T) {
	o := newOrders(t)
	contains(t, o.profileTest(0, "mongodb", o.server), "6 of 6 examples")

	// The server asks a client that can answer before it deletes. It must not ask when no client is there.
	confirming := func(c *client, tool, arguments string) {
		id := c.begin(tool, arguments)
		c.send(`{"jsonrpc":"2.0","id":` + c.receive("elicitation/create").Get("id").Raw + `,"result":{"action":"accept","content":{"confirmation":"Yes"}}}`)
		equal(t, c.await(id).failed(), false)
	}
	o.insert(everyType)
	for i := range 300 { // more than the server's find gives
		o.insert(fmt.Sprintf(`{"_id":%d,"total":%[1]d.0}`, i))
	}
	must(o.collection.Indexes().CreateOne(t.Context(), mongo.IndexModel{Keys: bson.D{{Key: "total", Value: -1}, {Key: "int", Value: 1}}}))
	original := o.dump()
	c := o.start(before("--mode log", o.server...)...).hello("2025-11-25", `{"elicitation":{}}`)
	c.succeeds("update-many", inOrders(`"filter":{"int":5},"update":{"$set":{"deep.z":1,"whole":"x"},"$mul":{"long":2}}`))
	c.succeeds("insert-many", inOrders(`"documents":[{"total":1},{"_id":"named"}]`))
	confirming(c, "delete-many", inOrders(`"filter":{"total":{"$not":{"$gt":200}}}`))
	confirming(c, "drop-collection", inOrders())
	c.close()
	changed := o.dump()
	o.run("undo", "--yes")
	equal(t, o.dump(), original)
	equal(t, must(o.collection.Indexes().ListSpecifications(t.Context()))[1].KeysDocument.String(), `{"total": {"$numberInt":"-1"},"int": {"$numberInt":"1"}}`)
	o.run("redo", "--yes")
	equal(t, o.dump(), changed)

	// No undo is promised for what cannot be read whole, or written back exactly.
	c = o.guard(before("--mode gate", o.server...)...)
	card := o.cardOf(c)
	o.insert(`{"_id":"pattern","match":{"$regularExpression":{"pattern":"a","options":"x"}}}`)
	contains(t, card("delete-many", inOrders(`"filter":{"_id":"pattern"}`)), "irreversible", "cannot write back exactly")
	for i := range 5 {
		o.insert(fmt.Sprintf(`{"_id":%d,"text":"%s"}`, i, strings.Repeat("x", 1<<20)))
	}
	contains(t, card("delete-many", inOrders(`"filter":{"_id":{"$gte":0}}`)), "!compensable", "more than the server will read at once")
	contains(t, card("drop-collection", inOrders()), "!compensable", "more than the server will read at once")
}

// export has the collection's options and indexes besides its documents.
func (o orders) export() string {
	var indexes []bson.Raw
	check(must(o.collection.Indexes().List(o.Context())).All(o.Context(), &indexes))
	collections := must(o.collection.Database().ListCollectionSpecifications(o.Context(), bson.D{}))
	return fmt.Sprint(collections[0].Options, indexes, o.dump())
}

func TestACollectionsOptionsAreHeededBeforehand(t *testing.T) {
	o := newOrders(t)
	run := func(command string) {
		var parsed bson.D
		check(bson.UnmarshalExtJSON([]byte(command), false, &parsed))
		check(o.collection.Database().RunCommand(t.Context(), parsed).Err())
	}
	c := o.guard(before("--mode auto", o.server...)...)
	card := o.cardOf(c)
	run(`{"create":"orders","capped":true,"size":4096,"max":1}`)
	o.insert(`{"_id":1}`)
	contains(t, card("insert-many", inOrders(`"documents":[{"_id":2}]`)), "irreversible", "capped")

	check(o.collection.Drop(t.Context()))
	o.insert(`{"_id":1}`, `{"_id":2,"total":5}`)
	run(`{"collMod":"orders","validator":{"$jsonSchema":{"required":["total"]}},"validationLevel":"moderate"}`)
	contains(t, card("delete-many", inOrders(`"filter":{"_id":1}`)), "irreversible", "validator")
	contains(t, card("drop-collection", inOrders()), `"partial"`, "validator")
	want := o.export()
	c.succeeds("delete-many", inOrders(`"filter":{"_id":2}`))
	o.run("undo", "--yes")
	equal(t, o.export(), want)

	check(o.collection.Drop(t.Context()))
	o.insert(`{"_id":1,"total":5}`)
	run(`{"createIndexes":"orders","indexes":[{"key":{"total":-1},"name":"plain"}]}`)
	want = o.export()
	c.succeeds("drop-collection", inOrders())
	o.run("undo", "--yes")
	equal(t, o.export(), want)

	run(`{"createIndexes":"orders","indexes":[{"key":{"total":1},"name":"once","unique":true}]}`)
	want, call := o.dump(), c.begin("drop-collection", inOrders())
	o.run("approve", o.heldID(), "--yes")
	c.await(call)
	contains(t, o.exits(1, "undo", "--yes"), "partly undone", "unique", "!verified")
	equal(t, o.dump(), want)
}

func (o orders) reset(*rand.Rand) {
	check(o.collection.Drop(o.Context()))
	o.insert(`{"_id":1,"n":1.0,"tags":["a"],"box":{"z":1,"a":2}}`, `{"_id":2,"n":{"$numberLong":"2"}}`, `{"_id":3,"n":"three","tags":"x"}`)
}

func (orders) write(r *rand.Rand) (string, any) {
	id := 1 + r.IntN(5)
	filter := `"filter":` + pick(r, `{}`, `{"n":{"$gt":1}}`, `{"tags":"a"}`, fmt.Sprintf(`{"_id":%d}`, id), fmt.Sprintf(`{"_id":%d}`, id))
	switch r.IntN(12) {
	case 0:
		return pick(r, "drop-collection", "create-collection"), json.RawMessage(inOrders())
	case 1, 2:
		return "delete-many", json.RawMessage(inOrders(filter))
	case 3, 4, 5:
		document := func() string {
			return pick(r, `{"n":7}`, fmt.Sprintf(`{"n":{"$numberDouble":"2.0"},"_id":%d}`, 1+r.IntN(8)), fmt.Sprintf(`{"_id":%d}`, 4+r.IntN(8)))
		}
		return "insert-many", json.RawMessage(inOrders(`"documents":[` + document() + "," + document() + "]"))
	}
	update := pick(r, `{"$inc":{"n":1}}`, `{"$set":{"n":2.5,"new":{"z":1,"a":1}}}`, `{"$unset":{"n":""}}`, `{"$push":{"tags":"b"}}`,
		`{"$set":{"box.m":0}}`, `{"$rename":{"n":"m"}}`)
	return "update-many", json.RawMessage(inOrders(filter, `"update":`+update, fmt.Sprint(`"upsert":`, r.IntN(3) == 0)))
}

func (o orders) meddle(r *rand.Rand) string {
	id := 1 + r.IntN(5)
	change := bson.M{"$set": bson.M{pick(r, "n", "note"): "by a person"}}
	must(o.collection.UpdateByID(o.Context(), id, change, options.UpdateOne().SetUpsert(true)))
	return fmt.Sprintf(`{"$numberInt":"%d"}`, id)
}

// snapshot leaves out the order of top-level fields, which the undo of an update does not restore.
func (o orders) snapshot() map[string]string {
	all := map[string]string{}
	for _, document := range o.documents() {
		var fields []string
		for _, field := range must(document.Elements()) {
			fields = append(fields, field.String())
		}
		slices.Sort(fields)
		all[document.Lookup("_id").String()] = strings.Join(fields, ", ")
	}
	return all
}

func (orders) touches(arguments gjson.Result, key string) bool {
	id := arguments.Get("filter._id")
	return !id.Exists() || key == fmt.Sprintf(`{"$numberInt":"%s"}`, id)
}

func TestUndoPropertyOnMongoDB(t *testing.T) {
	o := newOrders(t)
	checkUndo(t, o.world, o.guard(before("--mode log", o.server...)...), o, size(10, 200))
}
