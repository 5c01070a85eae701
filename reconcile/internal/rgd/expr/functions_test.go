package expr

import (
	"testing"
)

func TestRandomAndHash(t *testing.T) {
	checkOutcomes(t, Unknown(), `
		random.seededString(20, 'alpha') => "dadgsim4dadgsim4dadg"
		random.seededString(12, '') => "ew0w84jlew0w"
		random.seededString(10, 'größe') => "vb51vlfwvb"
		random.seededString(0, 'a') => hard: random.seededString
		random.seededInt(0, 100, 'alpha') => 74
		random.seededInt(30000, 32768, '') => 31956
		random.seededInt(-50, 50, 'größe') => -11
		random.seededInt(-9223372036854775807, 9223372036854775807, '') => 7183457195969485845
		random.seededInt(5, 5, 'a') => hard: random.seededInt
		"%x".format([hash.fnv64a('')]) => "cbf29ce484222325"
		"%x".format([hash.fnv64a('alpha')]) => "8ac625bb85ed202b"
		"%x".format([hash.fnv64a('größe')]) => "b7450e1ef58140da"
		"%x".format([hash.md5('')]) => "d41d8cd98f00b204e9800998ecf8427e"
		"%x".format([hash.md5('alpha')]) => "2c1743a391305fbf367df8e4f069f9f9"
		"%x".format([hash.md5('größe')]) => "fdbb3a56280acfa9031707622c599ccb"
		"%x".format([hash.sha256('')]) => "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
		"%x".format([hash.sha256('alpha')]) => "8ed3f6ad685b959ead7022518e1af76cd816f8e8ec7ccdda1ed4018e8f2223f8"
		"%x".format([hash.sha256('größe')]) => "d353a2671b67afff0941ae456e5c76e9394bd6579774ae7542a6185fb9843384"`)
}

func TestJSONFunctions(t *testing.T) {
	checkOutcomes(t, View{Schema: thingSchema(t)}.Of(thing(t)), `
		json.marshal({'b':1,'a':[true,null,2.0,2.5]}) => "{\"a\":[true,null,2,2.5],\"b\":1}"
		json.marshal('<a&b> é') => "\"\\u003ca\\u0026b\\u003e é\""
		json.marshal([b'hi',duration('90m'),1e21,optional.none()]) => "[\"aGk=\",\"1h30m0s\",1e+21,null]"
		string(json.unmarshal('12345678')) => "1.2345678e+07"
		json.marshal(json.unmarshal('9007199254740993')) => "9007199254740992"
		json.unmarshal('7')+1 => hard: no such overload
		json.unmarshal('[') => hard: json.unmarshal
		json.encode(x.ref) => "{\"name\":\"other\"}"`)
}

func TestMapAndListFunctions(t *testing.T) {
	checkOutcomes(t, Unknown(), `
		{'a':1,'b':2}.merge({'b':9}) => {"a":1,"b":9}
		{'p':{'x':1}}.merge({'p':{'y':2}}) => {"p":{"y":2}}
		{}.merge({'k':'v'}) => {"k":"v"}
		{'db':{'port':1,'tls':true}}.deepMerge({'db':{'port':2}}) => {"db":{"port":2,"tls":true}}
		{'l':[1,2]}.deepMerge({'l':[3]}) => {"l":[3]}
		{'db':{'port':1}}.deepMerge({'db':null}) => {"db":null}
		{'a':1}.deepMerge([1]) => hard: deepMerge
		lists.setAtIndex([4,5,6],1,0) => [4,0,6]
		lists.setAtIndex([4],0,7) => [7]
		lists.setAtIndex([4],1,7) => hard: lists.setAtIndex
		lists.insertAtIndex([4,5],2,6) => [4,5,6]
		lists.insertAtIndex([4,5],0,3) => [3,4,5]
		lists.insertAtIndex([],0,1) => [1]
		lists.insertAtIndex([],-1,1) => hard: lists.insertAtIndex
		lists.removeAtIndex([4,5,6],0) => [5,6]
		lists.removeAtIndex([4],0) => []
		lists.removeAtIndex([4],1) => hard: lists.removeAtIndex`)
}

func TestLibraries(t *testing.T) {
	checkOutcomes(t, View{Schema: thingSchema(t)}.Of(thing(t)), `
		dyn(1) < 2.5 => true
		[1, 'a'] => [1,"a"]
		x.args.join('-').upperAscii() => "U-V"
		x.ports.sortBy(p, p.port).map(p, p.name) => ["dns","http"]
		x.args.transformList(i, a, string(i) + a) => ["0u","1v"]
		[x.ratios.sum(), x.ratios.max(), x.args.indexOf('v')] => [3,2,1]
		x.args.first().value() => "u"
		url('https://a.example:8/p').getPort() => "8"
		'a12'.find('[0-9]+') => "12"
		sign(quantity('-1Ki')) => -1
		cidr('10.0.0.0/8').containsIP('10.1.1.1') => true
		semver('1.2.3').minor() => 2
		x.created.getFullYear() => 2024`)
}

func TestOmit(t *testing.T) {
	checkOutcomes(t, Unknown(), `
		omit() => omitted
		optional.of(omit()) => omitted
		{'a': omit(), 'b': [1, omit(), {'c': omit()}]} => {"b":[1,{}]}
		json.marshal({'a': omit()}) => "{\"a\":{}}"
		omit() == 1 => hard: omit()
		'a' + omit() => hard: no such overload`)
}

func TestConditionFunctions(t *testing.T) {
	builtin := []Condition{{Type: "Ready", Status: "False", Reason: "NotReady"}}
	checkOutcomes(t, View{Schema: thingSchema(t)}.Of(thing(t)).WithConditions(builtin), `
		runtime.newCondition({type: 'Up', status: 'Unknown'}) => {"message":"","reason":"","status":"Unknown","type":"Up"}
		runtime.newCondition({status: 'True', message: x.name, type: 'Up'}).message => "abc"
		runtime.newCondition({type: 'Up', status: x.name}) => hard: the status of a condition
		runtime.newCondition({type: 'Up', status: 'True', reason: x.count}) => hard: runtime.newCondition: reason must be a string
		runtime.condition(x, 'Up').status => "True"
		runtime.condition(x, 'Absent').status => ""
		runtime.condition(x.ref, 'Up').type => ""
		runtime.condition(x, 'Ready').reason => "NotReady"`)
}
